#pragma once

#include <span>
#include <string_view>

namespace envctl {

/// A file that the build put inside the program (see cmake/Embed.cmake).
struct EmbeddedFile {
  const char* name;
  const char* begin;
  const char* end;

  std::string_view bytes() const { return {begin, end}; }
};

}  // namespace envctl
