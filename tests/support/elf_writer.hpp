// Writes tiny shared objects that the real loader accepts, thousands of times faster than a linker.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace envctl::testing {

struct ElfSymbol {
  std::string name;
  std::string version;
  /// For an import with a version, the library that it is expected from.
  std::string library;
  bool weak = false;
  /// For an export with a version: `name@version` rather than the default `name@@version`.
  bool hidden = false;
};

struct ElfSpec {
  std::string soname;
  Strings needed;
  std::optional<std::string> rpath;
  std::optional<std::string> runpath;
  std::vector<ElfSymbol> imports;
  std::vector<ElfSymbol> exports;
  bool gnu_hash = true;
  bool exec_stack = false;
  bool foreign = false;
  /// Appended to the loaded image. The file has no section headers.
  std::string payload;
};

std::string write_elf(const ElfSpec& spec);

/// One entry of a fatbin; `ptx` is the version times ten, or 0 for a cubin.
struct FatbinEntry {
  uint32_t sm;
  uint16_t ptx = 0;
  uint64_t flags = 0;
};

std::string write_fatbin(const std::vector<FatbinEntry>& entries);

}  // namespace envctl::testing
