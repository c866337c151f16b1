// The table that envctl writes for the relocator, which gives programs what conda would have
// written into their files at install time; see runtime/relocator/relocator.cpp.
//
// It is the number of rows, the rows in order, and then paths that each end in NUL. Only the
// relocator of the same generation reads it.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

namespace envctl::launch {

inline constexpr std::string_view kRelocatorFile = "envctl/relocator.so";
inline constexpr std::string_view kRelocationsFile = "envctl/relocations";
/// What the store puts in the place of a conda package's build prefix.
inline constexpr std::string_view kRelocatedPrefix = "/nonexistent/envctl";

/// Either a string in an ELF file or a text file.
struct Relocation {
  /// The address of the ELF file's dynamic section, or the `text_key` of the text's name.
  uint64_t key;
  /// The string's address, or the offset among the paths of the text's folder.
  uint64_t place;
  /// How much each prefix in the string may grow, or the offset of the path to read the text from.
  uint64_t detail;

  auto operator<=>(const Relocation&) const = default;
};

/// FNV-1a, with a top bit that no address has.
constexpr uint64_t text_key(std::string_view name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char each : name) hash = (hash ^ each) * 0x100000001b3;
  return hash | uint64_t{1} << 63;
}

}  // namespace envctl::launch
