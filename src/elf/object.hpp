// An ELF file as the dynamic loader sees it: through its program headers, not its
// sections. The files run to gigabytes, so construction reads only the headers, the dynamic array
// and the version tables, and a symbol is found through the file's own hash table.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/arch.hpp"
#include "elf/bytes.hpp"

namespace envctl::elf {

enum class Kind {
  library,  ///< A shared object; it may name an interpreter too, as libc does.
  program,  ///< An executable; a static one has no interpreter.
  foreign,  ///< For another class or machine. The loader passes over it in a search.
  other,    ///< Relocatable code or a core dump.
};

struct Symbol {
  std::string_view name;
  std::string_view version;  ///< Empty if it has none.
  std::string_view library;  ///< The soname that an import's version is expected from.
  uint32_t index = 0;
  bool weak = false;
};

/// A symbol to look for, hashed once for all the files that will be asked.
struct Query {
  explicit Query(std::string_view symbol, std::string_view wanted_version = {});

  std::string_view name;
  std::string_view version;
  uint32_t hash;
};

struct VersionNeed {
  std::string_view library;
  std::string_view version;
  bool weak = false;
};

/// When the loader resolves an import.
enum class Binding : uint8_t {
  never,  ///< No relocation uses it.
  lazy,   ///< At the first call, unless the file is opened with RTLD_NOW.
  eager,
};

bool has_magic(std::string_view bytes);
/// Unset if the bytes are not 64-bit ELF for one of the two.
std::optional<Arch> arch_of(std::string_view bytes);

/// Every view that it gives out points into the bytes, which must outlive it.
class Object {
 public:
  /// Throws an Error, which says what is wrong but not in which file, if the bytes are not ELF,
  /// are cut off or are malformed. No other method throws. A foreign file has only its kind.
  explicit Object(std::string_view bytes, Arch arch = kHostArch);

  Kind kind() const { return kind_; }
  std::string_view interpreter() const { return interpreter_; }
  std::string_view soname() const { return soname_; }
  const std::vector<std::string_view>& needed() const { return needed_; }
  /// As written, with colons and `$ORIGIN`. The loader ignores the first if there is the second.
  std::optional<std::string_view> rpath() const { return rpath_; }
  std::optional<std::string_view> runpath() const { return runpath_; }
  /// The largest page size at which its segments can be mapped.
  uint64_t largest_page() const;
  /// On x86-64, true also where the file does not say.
  bool wants_exec_stack() const { return exec_stack_; }
  /// Linked with `-z nodefaultlib`.
  bool skips_default_folders() const { return (flags_ & DF_1_NODEFLIB) != 0; }

  /// The bytes that it takes from the loader's reserve of static TLS when it is opened: all of its
  /// thread-local data if it reaches any of it by the initial-exec model, and otherwise none.
  uint64_t static_tls_bytes() const;
  /// Where its string constants are: `.rodata`, or the whole file if it has no section headers.
  std::string_view constants() const;

  const std::vector<VersionNeed>& version_needs() const { return version_needs_; }
  const std::vector<std::string_view>& version_definitions() const { return version_definitions_; }
  bool has_symbol_versions() const { return !version_names_.empty(); }

  /// The undefined dynamic symbols.
  std::vector<Symbol> imports() const;
  /// The symbols that other files can bind to. This reads the whole table; prefer `defines`.
  std::vector<Symbol> exports() const;
  /// Whether the loader would bind a reference to this file, by glibc's rules for versions.
  bool defines(const Query& query) const;
  /// By `Symbol::index`, up to the last symbol in use. This reads the relocations.
  std::vector<Binding> bindings() const;

 private:
  class Dynamic;
  struct VersionName {
    std::string_view name;
    std::string_view library;
  };

  void read_segments(const Elf64_Ehdr& header);
  void read_dynamic(const Dynamic& dynamic);
  void read_hash_table(const Dynamic& dynamic);
  void read_relocations(const Dynamic& dynamic);
  void read_version_needs(std::string_view table);
  void read_version_definitions(std::string_view table);
  void name_version(uint16_t index, VersionName name);
  std::string_view from_address(uint64_t address, std::string_view what) const;
  std::string_view required_string(uint64_t offset) const;

  std::optional<std::string_view> string_at(uint64_t offset) const;
  VersionName version_of(uint32_t index) const;
  Symbol symbol_at(uint32_t index) const;
  size_t symbol_count() const;
  bool matches(uint32_t index, const Query& query) const;

  std::string_view bytes_;
  Arch arch_;
  Kind kind_ = Kind::other;
  bool exec_stack_ = true;
  bool uses_static_tls_ = false;
  uint64_t flags_ = 0;
  std::vector<Elf64_Phdr> loads_;
  std::string_view interpreter_, soname_, strings_;
  std::optional<std::string_view> rpath_, runpath_;
  std::vector<std::string_view> needed_, version_definitions_;
  std::vector<VersionNeed> version_needs_;
  std::vector<VersionName> version_names_;

  Table<Elf64_Sym> symbols_;
  Table<uint16_t> symbol_versions_;
  Table<Elf64_Rela> relocations_, call_relocations_;
  // DT_GNU_HASH if there is a filter, else DT_HASH.
  Table<uint64_t> filter_;
  Table<uint32_t> buckets_, chains_;
  uint32_t first_hashed_ = 0;
  uint32_t filter_shift_ = 0;
};

}  // namespace envctl::elf
