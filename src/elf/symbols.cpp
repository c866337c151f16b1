// The dynamic symbol table. Its length is recorded nowhere in a loaded image: it follows from the
// hash table, or from the relocations.
#include <algorithm>

#include "elf/object.hpp"

namespace envctl::elf {
namespace {

constexpr uint16_t kHiddenVersion = 0x8000;
// Real chains hold a handful of symbols; a damaged one may never end.
constexpr uint32_t kMaxChain = 1 << 14;

uint32_t gnu_hash(std::string_view name) {
  uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = hash * 33 + letter;
  return hash;
}

uint32_t sysv_hash(std::string_view name) {
  uint32_t hash = 0;
  for (const unsigned char letter : name) {
    hash = (hash << 4) + letter;
    hash ^= (hash >> 24) & 0xf0;
  }
  return hash & 0x0fffffff;
}

bool is_export(const Elf64_Sym& symbol) {
  const unsigned visibility = ELF64_ST_VISIBILITY(symbol.st_other);
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL &&
         visibility != STV_HIDDEN && visibility != STV_INTERNAL;
}

}  // namespace

Query::Query(std::string_view symbol, std::string_view wanted_version)
    : name(symbol), version(wanted_version), hash(gnu_hash(symbol)) {}

Object::VersionName Object::version_of(uint32_t index) const {
  const size_t version = symbol_versions_[index] & ~kHiddenVersion;
  return version < version_names_.size() ? version_names_[version] : VersionName();
}

Symbol Object::symbol_at(uint32_t index) const {
  const Elf64_Sym symbol = symbols_[index];
  const VersionName version = version_of(index);
  return {string_at(symbol.st_name).value_or(""), version.name, version.library, index,
          ELF64_ST_BIND(symbol.st_info) == STB_WEAK};
}

size_t Object::symbol_count() const {
  if (filter_.size() == 0) return std::min(chains_.size(), symbols_.size());
  size_t last = 0;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket)
    last = std::max<size_t>(last, buckets_[bucket]);
  if (last == 0 || last < first_hashed_) return 0;
  while (last < symbols_.size() && (chains_[last - first_hashed_] & 1) == 0) ++last;
  return std::min(last + 1, symbols_.size());
}

std::vector<Symbol> Object::imports() const {
  // Undefined symbols come before the hashed ones, so most of the table need not be read. GNU ld
  // writes 1 there if the file exports nothing.
  size_t end = std::min<size_t>(first_hashed_, symbols_.size());
  if (end <= 1) end = std::max(symbol_count(), bindings().size());
  std::vector<Symbol> found;
  for (uint32_t index = 1; index < end; ++index) {
    const Elf64_Sym symbol = symbols_[index];
    if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
      found.push_back(symbol_at(index));
  }
  return found;
}

std::vector<Symbol> Object::exports() const {
  std::vector<Symbol> found;
  const size_t end = symbol_count();
  for (uint32_t index = std::max(first_hashed_, 1U); index < end; ++index) {
    if (is_export(symbols_[index])) found.push_back(symbol_at(index));
  }
  return found;
}

// Follows check_match in glibc's dl-lookup.c.
bool Object::matches(uint32_t index, const Query& query) const {
  const Elf64_Sym symbol = symbols_[index];
  if (!is_export(symbol) || string_at(symbol.st_name) != query.name) return false;
  const uint16_t version = symbol_versions_[index];
  const bool hidden = (version & kHiddenVersion) != 0;
  // A reference with no version takes the file's oldest version, or its default one.
  if (query.version.empty()) return !hidden || (version & ~kHiddenVersion) <= 2;
  const std::string_view defined = version_of(index).name;
  return defined == query.version || (defined.empty() && !hidden);
}

bool Object::defines(const Query& query) const {
  if (buckets_.size() == 0) return false;
  if (filter_.size() == 0) {
    uint32_t index = buckets_[sysv_hash(query.name) % buckets_.size()];
    for (uint32_t step = 0; index != 0 && step < kMaxChain; ++step, index = chains_[index]) {
      if (matches(index, query)) return true;
    }
    return false;
  }
  const uint64_t word = filter_[(query.hash / 64) & (filter_.size() - 1)];
  if (((word >> (query.hash % 64)) & (word >> ((query.hash >> filter_shift_) % 64)) & 1) == 0)
    return false;
  uint32_t index = buckets_[query.hash % buckets_.size()];
  if (index == 0 || index < first_hashed_) return false;
  for (uint32_t step = 0; step < kMaxChain; ++step, ++index) {
    const uint32_t entry = chains_[index - first_hashed_];
    if ((entry | 1) == (query.hash | 1) && matches(index, query)) return true;
    if ((entry & 1) != 0) break;
  }
  return false;
}

std::vector<Binding> Object::bindings() const {
  constexpr uint64_t kArmJumpSlot = 1026;  // R_AARCH64_JUMP_SLOT
  const uint64_t jump_slot = arch_ == Arch::x86_64 ? R_X86_64_JUMP_SLOT : kArmJumpSlot;
  std::vector<Binding> found;
  for (const Table<Elf64_Rela>* table : {&relocations_, &call_relocations_}) {
    for (size_t place = 0; place < table->size(); ++place) {
      const uint64_t info = (*table)[place].r_info;
      const size_t index = ELF64_R_SYM(info);
      if (index >= symbols_.size()) continue;
      if (index >= found.size()) found.resize(index + 1, Binding::never);
      const bool lazy = ELF64_R_TYPE(info) == jump_slot && (flags_ & DF_1_NOW) == 0;
      found[index] = std::max(found[index], lazy ? Binding::lazy : Binding::eager);
    }
  }
  return found;
}

}  // namespace envctl::elf
