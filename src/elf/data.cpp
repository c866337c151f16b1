// A file's data: its constants and its thread-local variables.
#include "elf/object.hpp"

namespace envctl::elf {

std::string_view Object::constants() const {
  if (kind_ == Kind::foreign) return {};
  const Elf64_Ehdr header = Table<Elf64_Ehdr>(bytes_)[0];
  if (header.e_shnum == 0 || !holds(bytes_, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
    return bytes_;
  const Table<Elf64_Shdr> sections(bytes_.substr(header.e_shoff));
  const auto contents = [&](const Elf64_Shdr& section) {
    return holds(bytes_, section.sh_offset, section.sh_size)
               ? bytes_.substr(section.sh_offset, section.sh_size)
               : std::string_view();
  };
  const std::string_view names = contents(sections[header.e_shstrndx]);
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = sections[index];
    if (section.sh_name < names.size() &&
        names.substr(section.sh_name).starts_with(std::string_view(".rodata\0", 8))) {
      return contents(section);
    }
  }
  return {};
}

uint64_t Object::static_tls_bytes() const {
  if (!uses_static_tls_) return 0;
  const Elf64_Ehdr header = Table<Elf64_Ehdr>(bytes_)[0];
  const Table<Elf64_Phdr> segments(bytes_.substr(header.e_phoff));
  uint64_t size = 0;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    if (segments[index].p_type == PT_TLS) size = segments[index].p_memsz;
  }
  constexpr uint64_t kArmTlsOffset = 1030;  // R_AARCH64_TLS_TPREL
  const uint64_t offset_type = arch_ == Arch::x86_64 ? R_X86_64_TPOFF64 : kArmTlsOffset;
  // The flag is also set for a reference to another file's variable, such as `errno`.
  for (size_t place = 0; size != 0 && place < relocations_.size(); ++place) {
    const uint64_t info = relocations_[place].r_info;
    if (ELF64_R_TYPE(info) != offset_type) continue;
    const size_t index = ELF64_R_SYM(info);
    if (index == 0 || symbols_[index].st_shndx != SHN_UNDEF) return size;
  }
  return 0;
}

}  // namespace envctl::elf
