#include "env/forwarder.hpp"

#include <elf.h>

#include <cstring>
#include <vector>

#include "base/arch.hpp"

namespace envctl::env {
namespace {

uint32_t system_v_hash(std::string_view name) {
  uint32_t hash = 0;
  for (const unsigned char each : name) {
    hash = (hash << 4) + each;
    hash = (hash ^ ((hash & 0xf0000000) >> 24)) & 0x0fffffff;
  }
  return hash;
}

// The file is one segment at address zero, so an offset is an address too.
class ForwarderImage {
 public:
  uint64_t align() {
    bytes_.resize((bytes_.size() + 7) & ~size_t{7});
    return bytes_.size();
  }

  template <typename Item>
  void put(const Item& item) {
    bytes_.append(reinterpret_cast<const char*>(&item), sizeof item);
  }

  template <typename Item>
  uint64_t put_table(const std::vector<Item>& items) {
    const uint64_t start = align();
    for (const Item& item : items) put(item);
    return start;
  }

  uint32_t add_string(std::string_view text) {
    const auto offset = static_cast<uint32_t>(strings.size());
    strings.insert(strings.end(), text.begin(), text.end());
    strings.push_back('\0');
    return offset;
  }

  // The first definition names the file itself.
  uint64_t put_versions(std::string_view file, std::span<const std::string> versions) {
    const uint64_t start = align();
    for (size_t i = 0; i <= versions.size(); ++i) {
      const std::string_view name = i == 0 ? file : versions[i - 1];
      constexpr uint32_t kStep = sizeof(Elf64_Verdef) + sizeof(Elf64_Verdaux);
      put(Elf64_Verdef{VER_DEF_CURRENT, static_cast<uint16_t>(i == 0 ? VER_FLG_BASE : 0),
                       static_cast<uint16_t>(i + 1), 1, system_v_hash(name), sizeof(Elf64_Verdef),
                       i == versions.size() ? 0 : kStep});
      put(Elf64_Verdaux{add_string(name), 0});
    }
    return start;
  }

  std::string finish(const Elf64_Ehdr& header, const std::vector<Elf64_Phdr>& segments) && {
    std::memcpy(bytes_.data(), &header, sizeof header);
    std::memcpy(&bytes_[sizeof header], segments.data(), segments.size() * sizeof(Elf64_Phdr));
    return std::move(bytes_);
  }

  static constexpr uint16_t kSegments = 3;
  std::vector<char> strings{'\0'};

 private:
  std::string bytes_ = std::string(sizeof(Elf64_Ehdr) + kSegments * sizeof(Elf64_Phdr), '\0');
};

}  // namespace

std::string make_forwarder(std::string_view needed, std::string_view folder,
                           std::span<const std::string> versions) {
  ForwarderImage image;
  const uint64_t symbols = image.put_table(std::vector<Elf64_Sym>(1));
  // With no buckets the loader never looks here. Before 2.30 it would stop at a versioned symbol
  // that is not in the file that it was linked from.
  const uint64_t hash = image.put_table(std::vector<uint32_t>{0, 1, 0});
  std::vector<Elf64_Dyn> dynamic{{DT_NEEDED, {image.add_string(needed)}},
                                 {DT_SYMTAB, {symbols}},
                                 {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                 {DT_HASH, {hash}}};
  if (!folder.empty()) dynamic.push_back({DT_RPATH, {image.add_string(folder)}});
  if (!versions.empty()) {
    dynamic.push_back({DT_VERSYM, {image.put_table(std::vector<uint16_t>(1))}});
    dynamic.push_back({DT_VERDEF, {image.put_versions(needed, versions)}});
    dynamic.push_back({DT_VERDEFNUM, {versions.size() + 1}});
  }
  const uint32_t strings_name = image.add_string(".dynstr");
  const uint32_t dynamic_name = image.add_string(".dynamic");
  const uint64_t strings = image.put_table(image.strings);
  dynamic.push_back({DT_STRTAB, {strings}});
  dynamic.push_back({DT_STRSZ, {image.strings.size()}});
  dynamic.push_back({DT_NULL, {0}});
  const uint64_t table = image.put_table(dynamic);
  const uint64_t table_size = dynamic.size() * sizeof(Elf64_Dyn);

  // Only the linker reads sections, when it follows a library's needs.
  const std::vector<Elf64_Shdr> sections{
      {},
      {strings_name, SHT_STRTAB, SHF_ALLOC, strings, strings, image.strings.size(), 0, 0, 1, 0},
      {dynamic_name, SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, table, table, table_size, 1, 0, 8,
       sizeof(Elf64_Dyn)}};
  const uint64_t end = image.put_table(sections);
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = names_of(kHostArch).elf_machine,
      .e_version = EV_CURRENT,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_shoff = end,
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = ForwarderImage::kSegments,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(sections.size()),
      .e_shstrndx = 1};
  return std::move(image).finish(
      header,
      {{PT_LOAD, PF_R | PF_W, 0, 0, 0, end, end, kHostArch == Arch::x86_64 ? 0x1000 : 0x10000},
       {PT_DYNAMIC, PF_R | PF_W, table, table, table, table_size, table_size, 8},
       {PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16}});
}

}  // namespace envctl::env
