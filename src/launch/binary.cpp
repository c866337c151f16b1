#include "launch/binary.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

namespace envctl::launch {
namespace {

template <typename Item>
std::vector<Item> items_in(const std::string& bytes) {
  std::vector<Item> items(bytes.size() / sizeof(Item));
  if (!items.empty()) std::memcpy(items.data(), bytes.data(), items.size() * sizeof(Item));
  return items;
}

std::string up_to_nul(const std::string& bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

}  // namespace

Binary::Binary(const std::string& path) : file_(path) {
  if (!file_) return;
  const std::string start = file_.read(0, sizeof header_);
  if (start.size() < sizeof header_ || !start.starts_with(ELFMAG)) return;
  std::memcpy(&header_, start.data(), sizeof header_);
  if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_machine != machine::kElf) return;
  segments_ =
      items_in<Elf64_Phdr>(file_.read(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr)));
}

std::string Binary::contents_of(uint32_t type) const {
  constexpr uint64_t kLimit = 1 << 20;
  const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  if (found == segments_.end()) return "";
  return file_.read(found->p_offset, std::min(found->p_filesz, kLimit));
}

std::string Binary::interpreter() const {
  return up_to_nul(contents_of(PT_INTERP));
}

std::string Binary::soname() const {
  const auto entries = items_in<Elf64_Dyn>(contents_of(PT_DYNAMIC));
  const auto strings = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
  const auto name = std::ranges::find(entries, DT_SONAME, &Elf64_Dyn::d_tag);
  if (strings == entries.end() || name == entries.end()) return "";
  const uint64_t address = strings->d_un.d_ptr + name->d_un.d_val;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
    return up_to_nul(file_.read(segment.p_offset + (address - segment.p_vaddr), NAME_MAX));
  }
  return "";
}

}  // namespace envctl::launch
