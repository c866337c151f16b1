#include "support/elf_writer.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/arch.hpp"

namespace envctl::testing {
namespace {

constexpr uint32_t kBuckets = 3;

template <typename Value>
void put(std::string& out, const Value& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename Value>
void put_all(std::string& out, const std::vector<Value>& values) {
  for (const Value& value : values) put(out, value);
}

uint32_t new_hash(const std::string& name) {
  uint32_t hash = 5381;
  for (const char letter : name) hash += (hash << 5) + letter;
  return hash;
}

uint32_t old_hash(const std::string& name) {
  uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + letter;
    const uint32_t top = hash & 0xf0000000;
    hash = (hash ^ (top >> 24)) & ~top;
  }
  return hash;
}

class ElfWriter {
 public:
  explicit ElfWriter(ElfSpec spec) : spec_(std::move(spec)) {
    std::ranges::stable_sort(spec_.exports, {},
                             [](const ElfSymbol& each) { return new_hash(each.name) % kBuckets; });
  }

  std::string write() {
    for (const std::string& name : spec_.needed) entry(DT_NEEDED, text(name));
    if (!spec_.soname.empty()) entry(DT_SONAME, text(spec_.soname));
    if (spec_.rpath) entry(DT_RPATH, text(*spec_.rpath));
    if (spec_.runpath) entry(DT_RUNPATH, text(*spec_.runpath));
    write_version_definitions();
    write_version_needs();
    write_symbols();
    spec_.gnu_hash ? write_gnu_hash() : write_old_hash();
    write_relocations();
    start(DT_STRTAB);
    entry(DT_STRSZ, strings_.size());
    out_ += strings_;
    entry(DT_NULL, 0);
    const uint64_t dynamic = align();
    put_all(out_, dynamic_);
    out_ += spec_.payload;
    write_headers(dynamic);
    return out_;
  }

 private:
  uint64_t align() {
    out_.resize((out_.size() + 7) / 8 * 8);
    return out_.size();
  }
  void entry(int64_t tag, uint64_t value) { dynamic_.push_back({tag, {value}}); }
  void start(int64_t tag) { entry(tag, align()); }
  uint32_t text(const std::string& value) {
    strings_ += value + '\0';
    return strings_.size() - value.size() - 1;
  }

  void write_version_definitions() {
    Strings names;
    for (const ElfSymbol& symbol : spec_.exports) {
      if (!symbol.version.empty() && !contains(names, symbol.version))
        names.push_back(symbol.version);
    }
    if (names.empty()) return;
    std::ranges::sort(names);
    names.insert(names.begin(), spec_.soname);
    start(DT_VERDEF);
    for (const std::string& name : names) {
      const auto index = static_cast<uint16_t>(&name - names.data() + 1);
      const uint32_t next = index < names.size() ? sizeof(Elf64_Verdef) + sizeof(Elf64_Verdaux) : 0;
      put(out_, Elf64_Verdef{1, uint16_t(index == 1 ? VER_FLG_BASE : 0), index, 1, old_hash(name),
                             sizeof(Elf64_Verdef), next});
      put(out_, Elf64_Verdaux{text(name), 0});
      if (index > 1) versions_[{"", name}] = index;
    }
  }

  void write_version_needs() {
    std::vector<std::pair<std::string, std::string>> needs;
    for (const ElfSymbol& symbol : spec_.imports) {
      const std::pair need(symbol.library, symbol.version);
      if (!symbol.version.empty() && !contains(needs, need)) needs.push_back(need);
    }
    if (!needs.empty()) start(DT_VERNEED);
    for (const auto& need : needs) {
      const auto index = static_cast<uint16_t>(versions_.size() + 2);
      const uint32_t next =
          need != needs.back() ? sizeof(Elf64_Verneed) + sizeof(Elf64_Vernaux) : 0;
      put(out_, Elf64_Verneed{1, 1, text(need.first), sizeof(Elf64_Verneed), next});
      put(out_, Elf64_Vernaux{old_hash(need.second), 0, index, text(need.second), 0});
      versions_[need] = index;
    }
  }

  void write_symbols() {
    std::vector<uint16_t> versions{0};
    start(DT_SYMTAB);
    put(out_, Elf64_Sym{});
    for (const auto* list : {&spec_.imports, &spec_.exports}) {
      const bool defined = list == &spec_.exports;
      for (const ElfSymbol& symbol : *list) {
        const uint8_t info = ELF64_ST_INFO(symbol.weak ? STB_WEAK : STB_GLOBAL, STT_OBJECT);
        put(out_, Elf64_Sym{text(symbol.name), info, 0, defined, defined ? 8U : 0U, 0});
        versions.push_back(symbol.version.empty() ? 1
                                                  : versions_.at({symbol.library, symbol.version}) |
                                                        (symbol.hidden ? 0x8000 : 0));
        names_.push_back(symbol.name);
      }
    }
    if (versions_.empty()) return;
    start(DT_VERSYM);
    put_all(out_, versions);
  }

  void write_gnu_hash() {
    constexpr uint32_t kShift = 6;
    const uint32_t first = spec_.imports.size() + 1;
    std::vector<uint64_t> filter(2);
    std::vector<uint32_t> buckets(kBuckets), chains;
    for (const ElfSymbol& symbol : spec_.exports) {
      const uint32_t hash = new_hash(symbol.name);
      filter[hash / 64 % 2] |= uint64_t{1} << (hash % 64) | uint64_t{1} << ((hash >> kShift) % 64);
      if (buckets[hash % kBuckets] != 0) chains.back() &= ~1U;
      if (buckets[hash % kBuckets] == 0) buckets[hash % kBuckets] = first + chains.size();
      chains.push_back(hash | 1);
    }
    start(DT_GNU_HASH);
    // As GNU ld does for a file that exports nothing.
    put_all<uint32_t>(out_, {kBuckets, chains.empty() ? 1 : first, 2, kShift});
    put_all(out_, filter);
    put_all(out_, buckets);
    put_all(out_, chains);
  }

  void write_old_hash() {
    std::vector<uint32_t> buckets(kBuckets), chains(names_.size());
    for (uint32_t index = 1; index < names_.size(); ++index)
      chains[index] = std::exchange(buckets[old_hash(names_[index]) % kBuckets], index);
    start(DT_HASH);
    put_all<uint32_t>(out_, {kBuckets, static_cast<uint32_t>(chains.size())});
    put_all(out_, buckets);
    put_all(out_, chains);
  }

  void write_relocations() {
    const uint64_t slot = align();
    put(out_, uint64_t{0});
    start(DT_RELA);
    entry(DT_RELASZ, spec_.imports.size() * sizeof(Elf64_Rela));
    entry(DT_RELAENT, sizeof(Elf64_Rela));
    for (size_t index = 1; index <= spec_.imports.size(); ++index)
      put(out_,
          Elf64_Rela{slot,
                     ELF64_R_INFO(index, (kHostArch == Arch::x86_64 ? R_X86_64_GLOB_DAT : 1025)),
                     0});
  }

  void write_headers(uint64_t dynamic) {
    const uint64_t dynamic_size = dynamic_.size() * sizeof(Elf64_Dyn);
    const uint8_t file_class = spec_.foreign ? ELFCLASS32 : ELFCLASS64;
    std::string headers;
    put(headers, Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', file_class, ELFDATA2LSB, EV_CURRENT},
                            .e_type = ET_DYN,
                            .e_machine = names_of(kHostArch).elf_machine,
                            .e_version = EV_CURRENT,
                            .e_phoff = sizeof(Elf64_Ehdr),
                            .e_ehsize = sizeof(Elf64_Ehdr),
                            .e_phentsize = sizeof(Elf64_Phdr),
                            .e_phnum = 3});
    constexpr uint32_t kData = PF_R | PF_W;
    put(headers, Elf64_Phdr{PT_LOAD, kData, 0, 0, 0, out_.size(), out_.size(), 65536});
    put(headers, Elf64_Phdr{PT_DYNAMIC, kData, dynamic, dynamic, 0, dynamic_size, dynamic_size, 8});
    put(headers, Elf64_Phdr{PT_GNU_STACK, kData | (spec_.exec_stack ? PF_X : 0)});
    out_.replace(0, headers.size(), headers);
  }

  ElfSpec spec_;
  std::string out_ = std::string(sizeof(Elf64_Ehdr) + 3 * sizeof(Elf64_Phdr), '\0');
  std::string strings_ = std::string(1, '\0');
  Strings names_{""};
  std::vector<Elf64_Dyn> dynamic_;
  /// Indexes by library and name; a definition has no library.
  std::map<std::pair<std::string, std::string>, uint16_t> versions_;
};

}  // namespace

std::string write_elf(const ElfSpec& spec) {
  return ElfWriter(spec).write();
}

std::string write_fatbin(const std::vector<FatbinEntry>& entries) {
  constexpr uint32_t kHeaderSize = 64, kPayloadSize = 24;
  std::string out;
  put_all<uint64_t>(out, {0x00100001ba55ed50, entries.size() * (kHeaderSize + kPayloadSize)});
  for (const FatbinEntry& entry : entries) {
    const uint32_t version = entry.ptx / 10 << 16 | entry.ptx % 10;
    put_all<uint32_t>(out, {0x01010000U | (entry.ptx != 0 ? 1 : 2), kHeaderSize, kPayloadSize, 0, 0,
                            0, version, entry.sm});
    put_all<uint64_t>(out, {0, entry.flags, 0, 0});
    out.append(kPayloadSize, 'x');
  }
  return out;
}

}  // namespace envctl::testing
