#pragma once

#include <boost/filesystem.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string_view>

namespace envctl {

namespace fs = boost::filesystem;
using Path = fs::path;

}  // namespace envctl

// A path prints as its text, not as a range of its parts.
template <>
struct fmt::is_range<envctl::Path, char> : std::false_type {};

template <>
struct fmt::formatter<envctl::Path> : formatter<std::string_view> {
  auto format(const envctl::Path& path, format_context& context) const {
    return formatter<std::string_view>::format(path.native(), context);
  }
};
