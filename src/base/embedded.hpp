#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "base/error.hpp"

namespace envctl {

/// A file that the build put inside the program (see cmake/Embed.cmake).
struct EmbeddedFile {
  const char* name;
  const char* begin;
  const char* end;

  std::string_view bytes() const { return {begin, end}; }
};

inline std::string_view embedded_text(std::span<const EmbeddedFile> files, std::string_view name) {
  const auto found = std::ranges::find(files, name, &EmbeddedFile::name);
  if (found == files.end()) throw Error("this build of envctl lacks `{}`", name);
  return found->bytes();
}

}  // namespace envctl
