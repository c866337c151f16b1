// The headers and the dynamic array; symbols.cpp has the symbol table.
#include "elf/object.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace envctl::elf {
namespace {

constexpr uint64_t kPieFlag = 0x08000000;  // DF_1_PIE, which old headers lack.
// A version's index has 15 bits, so a longer table must be a loop.
constexpr size_t kMaxVersions = 0x7fff;
// Real names reach a few kilobytes. The bound keeps a table with no terminator from taking
// quadratic time.
constexpr size_t kMaxStringBytes = 1 << 16;

std::string_view segment_bytes(std::string_view bytes, const Elf64_Phdr& segment) {
  if (!holds(bytes, segment.p_offset, segment.p_filesz)) {
    throw Error("it is cut off: it has {} bytes, and a segment ends at byte {}", bytes.size(),
                segment.p_offset + segment.p_filesz);
  }
  return bytes.substr(segment.p_offset, segment.p_filesz);
}

/// Takes `size` bytes off the front of `rest`.
std::string_view take(std::string_view& rest, uint64_t size, std::string_view what) {
  if (size > rest.size()) throw Error("its {} is cut off", what);
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

}  // namespace

/// The dynamic array. As in the loader, the last entry with a tag counts.
class Object::Dynamic {
 public:
  explicit Dynamic(std::string_view bytes) {
    for (uint64_t offset = 0;; offset += sizeof(Elf64_Dyn)) {
      const auto entry = read_at<Elf64_Dyn>(bytes, offset, "dynamic array");
      if (entry.d_tag == DT_NULL) break;
      if (entry.d_tag == DT_NEEDED) needed_.push_back(entry.d_un.d_val);
      values_[entry.d_tag] = entry.d_un.d_val;
    }
  }

  const std::vector<uint64_t>& needed() const { return needed_; }
  std::optional<uint64_t> operator[](int64_t tag) const {
    const auto found = values_.find(tag);
    return found != values_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::vector<uint64_t> needed_;
  std::map<int64_t, uint64_t> values_;
};

bool has_magic(std::string_view bytes) {
  return bytes.starts_with(ELFMAG);
}

std::optional<Arch> arch_of(std::string_view bytes) {
  if (!has_magic(bytes) || bytes.size() < sizeof(Elf64_Ehdr)) return std::nullopt;
  const Elf64_Ehdr header = Table<Elf64_Ehdr>(bytes)[0];
  for (const Arch arch : kArchs) {
    if (header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == names_of(arch).elf_machine)
      return arch;
  }
  return std::nullopt;
}

Object::Object(std::string_view bytes, Arch arch) : bytes_(bytes), arch_(arch) {
  if (bytes.empty()) throw Error("it is empty");
  if (!has_magic(bytes)) throw Error("it is not an ELF file");
  const auto header = read_at<Elf64_Ehdr>(bytes, 0, "header");
  if (arch_of(bytes) != arch) {
    kind_ = Kind::foreign;
    return;
  }
  if (header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_ident[EI_VERSION] != EV_CURRENT ||
      header.e_version != EV_CURRENT) {
    throw Error("its header has an unknown byte order or version");
  }
  if (header.e_type != ET_DYN && header.e_type != ET_EXEC) return;
  exec_stack_ = arch == Arch::x86_64;
  read_segments(header);
  // Linkers before 2017 did not flag a position-independent executable.
  const bool program = header.e_type == ET_EXEC || (flags_ & kPieFlag) != 0 ||
                       (!interpreter_.empty() && soname_.empty());
  kind_ = program ? Kind::program : Kind::library;
}

uint64_t Object::largest_page() const {
  uint64_t shifts = uint64_t{1} << 63;
  for (const Elf64_Phdr& segment : loads_) shifts |= segment.p_vaddr - segment.p_offset;
  return uint64_t{1} << std::countr_zero(shifts);
}

void Object::read_segments(const Elf64_Ehdr& header) {
  if (header.e_phentsize != sizeof(Elf64_Phdr)) throw Error("its program headers are malformed");
  if (!holds(bytes_, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)))
    throw Error("its program headers are cut off");
  const Table<Elf64_Phdr> segments(bytes_.substr(header.e_phoff));
  std::optional<uint64_t> dynamic;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    const Elf64_Phdr segment = segments[index];
    if (segment.p_type == PT_LOAD && segment.p_filesz != 0) {
      segment_bytes(bytes_, segment);
      loads_.push_back(segment);
    } else if (segment.p_type == PT_INTERP) {
      const std::string_view text = segment_bytes(bytes_, segment);
      interpreter_ = text.substr(0, text.find('\0'));
    } else if (segment.p_type == PT_DYNAMIC && segment.p_filesz != 0) {
      dynamic = segment.p_vaddr;
    } else if (segment.p_type == PT_GNU_STACK) {
      exec_stack_ = (segment.p_flags & PF_X) != 0;
    }
  }
  if (loads_.empty()) throw Error("it has no loadable segment");
  if (!dynamic && header.e_type == ET_DYN) throw Error("it has no dynamic array");
  if (dynamic) read_dynamic(Dynamic(from_address(*dynamic, "dynamic array")));
}

void Object::read_dynamic(const Dynamic& dynamic) {
  if (const auto address = dynamic[DT_STRTAB]) strings_ = from_address(*address, "string table");
  for (const uint64_t name : dynamic.needed()) needed_.push_back(required_string(name));
  if (const auto name = dynamic[DT_SONAME]) soname_ = required_string(*name);
  if (const auto list = dynamic[DT_RPATH]) rpath_ = required_string(*list);
  if (const auto list = dynamic[DT_RUNPATH]) runpath_ = required_string(*list);
  flags_ = dynamic[DT_FLAGS_1].value_or(0);
  if (dynamic[DT_BIND_NOW] || (dynamic[DT_FLAGS].value_or(0) & DF_BIND_NOW) != 0)
    flags_ |= DF_1_NOW;
  uses_static_tls_ = (dynamic[DT_FLAGS].value_or(0) & DF_STATIC_TLS) != 0;

  if (const auto address = dynamic[DT_SYMTAB])
    symbols_ = Table<Elf64_Sym>(from_address(*address, "symbol table"));
  if (const auto address = dynamic[DT_VERSYM])
    symbol_versions_ = Table<uint16_t>(from_address(*address, "version table"));
  if (const auto address = dynamic[DT_VERNEED])
    read_version_needs(from_address(*address, "version table"));
  if (const auto address = dynamic[DT_VERDEF])
    read_version_definitions(from_address(*address, "version table"));
  read_hash_table(dynamic);
  read_relocations(dynamic);
}

void Object::read_hash_table(const Dynamic& dynamic) {
  constexpr std::string_view what = "hash table";
  if (const auto address = dynamic[DT_GNU_HASH]) {
    std::string_view rest = from_address(*address, what);
    const Table<uint32_t> header(take(rest, 16, what));
    first_hashed_ = header[1];
    filter_shift_ = header[3];
    if (!std::has_single_bit(header[2]) || filter_shift_ >= 32)
      throw Error("its hash table is malformed");
    filter_ = Table<uint64_t>(take(rest, uint64_t{header[2]} * 8, what));
    buckets_ = Table<uint32_t>(take(rest, uint64_t{header[0]} * 4, what));
    chains_ = Table<uint32_t>(rest);
  } else if (const auto old_address = dynamic[DT_HASH]) {
    std::string_view rest = from_address(*old_address, what);
    const Table<uint32_t> header(take(rest, 8, what));
    buckets_ = Table<uint32_t>(take(rest, uint64_t{header[0]} * 4, what));
    chains_ = Table<uint32_t>(take(rest, uint64_t{header[1]} * 4, what));
  }
}

void Object::read_relocations(const Dynamic& dynamic) {
  const auto table = [&](int64_t address_tag, int64_t size_tag, uint64_t skipped) {
    const uint64_t size = dynamic[size_tag].value_or(0);
    if (!dynamic[address_tag] || skipped >= size / sizeof(Elf64_Rela)) return Table<Elf64_Rela>();
    std::string_view rest = from_address(*dynamic[address_tag], "relocation table");
    return Table<Elf64_Rela>(
        take(rest, size, "relocation table").substr(skipped * sizeof(Elf64_Rela)));
  };
  // The relative ones come first, are the bulk, and name no symbol.
  relocations_ = table(DT_RELA, DT_RELASZ, dynamic[DT_RELACOUNT].value_or(0));
  call_relocations_ = table(DT_JMPREL, DT_PLTRELSZ, 0);
}

void Object::read_version_needs(std::string_view table) {
  for (uint64_t offset = 0;;) {
    const auto file = read_at<Elf64_Verneed>(table, offset, "version table");
    const std::string_view library = required_string(file.vn_file);
    for (uint64_t item = offset + file.vn_aux;;) {
      if (version_needs_.size() == kMaxVersions) throw Error("its version table has no end");
      const auto need = read_at<Elf64_Vernaux>(table, item, "version table");
      const std::string_view name = required_string(need.vna_name);
      version_needs_.push_back({library, name, (need.vna_flags & VER_FLG_WEAK) != 0});
      name_version(need.vna_other, {name, library});
      if (need.vna_next == 0) break;
      item += need.vna_next;
    }
    if (file.vn_next == 0) break;
    offset += file.vn_next;
  }
}

void Object::read_version_definitions(std::string_view table) {
  for (uint64_t offset = 0;;) {
    if (version_definitions_.size() == kMaxVersions) throw Error("its version table has no end");
    const auto version = read_at<Elf64_Verdef>(table, offset, "version table");
    const auto name = read_at<Elf64_Verdaux>(table, offset + version.vd_aux, "version table");
    version_definitions_.push_back(required_string(name.vda_name));
    // The base version names the file itself, and symbols that carry it have no version.
    if ((version.vd_flags & VER_FLG_BASE) == 0)
      name_version(version.vd_ndx, {version_definitions_.back(), {}});
    if (version.vd_next == 0) break;
    offset += version.vd_next;
  }
}

void Object::name_version(uint16_t index, VersionName name) {
  const size_t place = index & kMaxVersions;
  if (place >= version_names_.size()) version_names_.resize(place + 1);
  version_names_[place] = name;
}

/// The bytes from a virtual address to the end of its segment.
std::string_view Object::from_address(uint64_t address, std::string_view what) const {
  // Where segments overlap, as patchelf can leave them, the one mapped last shows.
  const auto segment = std::find_if(loads_.rbegin(), loads_.rend(), [&](const Elf64_Phdr& load) {
    return address >= load.p_vaddr && address - load.p_vaddr < load.p_filesz;
  });
  if (segment == loads_.rend()) throw Error("its {} lies outside the file", what);
  return segment_bytes(bytes_, *segment).substr(address - segment->p_vaddr);
}

std::optional<std::string_view> Object::string_at(uint64_t offset) const {
  if (offset >= strings_.size()) return std::nullopt;
  const std::string_view rest = strings_.substr(offset, kMaxStringBytes);
  const size_t end = rest.find('\0');
  return end != std::string_view::npos ? std::optional(rest.substr(0, end)) : std::nullopt;
}

std::string_view Object::required_string(uint64_t offset) const {
  const auto text = string_at(offset);
  if (!text) throw Error("a name lies outside its string table");
  return *text;
}

}  // namespace envctl::elf
