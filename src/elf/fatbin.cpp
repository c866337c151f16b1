// The section `.nv_fatbin` is a row of containers, one for each source file, and a container is a
// row of entries, one for each target. NVIDIA does not document the entries; the layout here is
// what nvcc 11 to 13 write.
#include "elf/fatbin.hpp"

#include <elf.h>
#include <unistd.h>

#include <functional>
#include <set>
#include <string>

#include "base/fd.hpp"
#include "elf/bytes.hpp"

namespace envctl::elf {
namespace {

/// The magic number, version and header size, which open a container.
constexpr std::string_view kContainerStart("\x50\xed\x55\xba\x01\x00\x10\x00", 8);
constexpr uint16_t kPtxEntry = 1;
constexpr uint16_t kCubinEntry = 2;
constexpr uint64_t kExactFlag = 0x100000;
constexpr uint64_t kFamilyFlag = 0x200000;
constexpr uint32_t kMaxSm = 999;

struct EntryHeader {
  uint16_t kind;
  uint16_t format;
  uint32_t header_size;
  uint64_t payload_size;
  uint32_t compressed_size;
  uint32_t unknown;
  uint16_t minor_version;
  uint16_t major_version;
  uint32_t sm;
  uint64_t name;
  uint64_t flags;
};
static_assert(sizeof(EntryHeader) == 48);

struct Extent {
  uint64_t begin;
  uint64_t end;
};

class FatbinReader {
 public:
  /// Gives the bytes at an offset, or fewer at the end of the file; valid until the next call.
  using Read = std::function<std::string_view(uint64_t offset, size_t size)>;

  FatbinReader(uint64_t size, Read read) : size_(size), read_(std::move(read)) {}

  std::vector<GpuImage> images() {
    const auto section = fatbin_section();
    search(section.value_or(Extent{0, size_}), /*strict=*/section.has_value());
    return {images_.begin(), images_.end()};
  }

 private:
  bool in_file(uint64_t offset, uint64_t size) const {
    return offset <= size_ && size <= size_ - offset;
  }

  /// Empty if there is none. Unset if the section headers are stripped or unusable, which does not
  /// trouble the loader.
  std::optional<Extent> fatbin_section() const {
    const auto header = read_at<Elf64_Ehdr>(read_(0, sizeof(Elf64_Ehdr)), 0, "header");
    const size_t table_size = header.e_shnum * sizeof(Elf64_Shdr);
    if (header.e_shstrndx >= header.e_shnum || !in_file(header.e_shoff, table_size))
      return std::nullopt;
    const std::string table(read_(header.e_shoff, table_size));
    const Table<Elf64_Shdr> sections(table);
    const Elf64_Shdr name_table = sections[header.e_shstrndx];
    if (name_table.sh_type != SHT_STRTAB || !in_file(name_table.sh_offset, name_table.sh_size))
      return std::nullopt;
    const std::string_view names =
        read_(name_table.sh_offset, std::min<uint64_t>(name_table.sh_size, 1 << 24));
    for (size_t index = 0; index < sections.size(); ++index) {
      const Elf64_Shdr section = sections[index];
      if (section.sh_type == SHT_NOBITS || section.sh_name >= names.size()) continue;
      if (!names.substr(section.sh_name).starts_with(std::string_view(".nv_fatbin\0", 11)))
        continue;
      if (!in_file(section.sh_offset, section.sh_size)) throw Error("its GPU code is cut off");
      return Extent{section.sh_offset, section.sh_offset + section.sh_size};
    }
    return Extent{0, 0};
  }

  /// Reads each container in `extent`. Outside a fatbin section the magic number also occurs in
  /// the CUDA runtime's own code, so there a malformed container is passed over.
  void search(Extent extent, bool strict) {
    // Containers follow each other but for padding, so a small window nearly always has the next.
    const size_t window_size = strict ? 256 : 1 << 16;
    for (uint64_t offset = extent.begin; offset + 16 <= extent.end;) {
      const std::string_view window =
          read_(offset, std::min<uint64_t>(window_size, extent.end - offset));
      if (window.size() < 16) break;
      const size_t found = window.substr(0, window.size() - 8).find(kContainerStart);
      if (found == std::string_view::npos) {
        offset += window.size() - 15;
        continue;
      }
      const auto size = read_at<uint64_t>(window, found + 8, "GPU code");
      offset += found + 16;
      const bool whole = size <= extent.end - offset && read_entries(offset, offset + size);
      if (!whole && strict) throw Error("its GPU code is malformed at byte {}", offset);
    }
  }

  /// Moves `offset` past each good entry; false if it meets a bad one before `end`.
  bool read_entries(uint64_t& offset, uint64_t end) {
    while (end - offset >= sizeof(EntryHeader)) {
      const auto entry = read_at<EntryHeader>(read_(offset, sizeof(EntryHeader)), 0, "GPU code");
      const uint64_t room = end - offset;
      if (entry.header_size < sizeof entry || entry.header_size > room ||
          entry.payload_size > room - entry.header_size) {
        return false;
      }
      // Other kinds, such as LTO code, are input for a linker and never run.
      if ((entry.kind == kPtxEntry || entry.kind == kCubinEntry) && entry.sm <= kMaxSm)
        images_.insert(image_of(entry));
      offset += entry.header_size + entry.payload_size;
    }
    return true;
  }

  static GpuImage image_of(const EntryHeader& entry) {
    using enum GpuCode::Scope;
    const bool ptx = entry.kind == kPtxEntry;
    const auto scope = (entry.flags & kExactFlag) != 0    ? exact
                       : (entry.flags & kFamilyFlag) != 0 ? family
                                                          : plain;
    return {{ptx, {static_cast<int>(entry.sm)}, scope},
            ptx ? entry.major_version : 0,
            ptx ? entry.minor_version : 0};
  }

  uint64_t size_;
  Read read_;
  std::set<GpuImage> images_;
};

}  // namespace

Version GpuImage::ptx_version() const {
  return Version::parse(fmt::format("{}.{}", ptx_major, ptx_minor));
}

std::vector<GpuImage> gpu_images(std::string_view bytes) {
  const auto read = [&](uint64_t offset, size_t size) { return bytes.substr(offset, size); };
  return FatbinReader(bytes.size(), read).images();
}

std::vector<GpuImage> gpu_images_of_file(const Path& path) {
  const Fd fd = open_file(path, O_RDONLY | O_NONBLOCK);
  std::string buffer;
  const auto read = [&](uint64_t offset, size_t size) {
    buffer.resize(size);
    const ssize_t count = ::pread(fd.get(), buffer.data(), size, static_cast<off_t>(offset));
    if (count < 0) throw os_error("read", path);
    return std::string_view(buffer.data(), count);
  };
  return FatbinReader(file_size(fd, path), read).images();
}

}  // namespace envctl::elf
