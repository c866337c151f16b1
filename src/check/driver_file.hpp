#pragma once

#include <optional>

#include "base/path.hpp"
#include "launch/driver.hpp"
#include "spec/version.hpp"

namespace envctl::check {

struct DriverFile {
  bool stub = false;
  std::optional<Version> version;
};

/// The driver's library in one folder, judged as the launcher judges it.
inline DriverFile read_driver_in(const Path& folder) {
  const launch::Driver driver = launch::find_driver(
      {folder.string()}, {.loader_cache = "", .kernel_module = "", .driver_folders = {}});
  return {!driver.rejected.empty(), Version::try_parse(driver.version)};
}

}  // namespace envctl::check
