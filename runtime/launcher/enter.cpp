#include "enter.hpp"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "launch/binary.hpp"
#include "launch/startup.hpp"
#include "launch/system.hpp"

namespace envctl::runtime {
namespace {

using namespace launch;

// Arm kernels are built with pages of 4, 16 or 64 KiB.
uint64_t page_size(const Elf64_auxv_t* entry) {
  while (entry->a_type != AT_PAGESZ && entry->a_type != AT_NULL) ++entry;
  return entry->a_un.a_val;
}

bool map_segment(const Elf64_Phdr& segment, uint64_t base, long fd, uint64_t page) {
  const auto page_below = [&](uint64_t address) { return address & ~(page - 1); };
  const auto page_above = [&](uint64_t address) { return page_below(address + page - 1); };
  const int access = ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) |
                     ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                     ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  const uint64_t start = base + page_below(segment.p_vaddr);
  const uint64_t file_end = base + segment.p_vaddr + segment.p_filesz;
  const uint64_t end = page_above(base + segment.p_vaddr + segment.p_memsz);
  if (sys::call(SYS_mmap, start, page_above(file_end) - start, access, MAP_PRIVATE | MAP_FIXED, fd,
                page_below(segment.p_offset)) < 0) {
    return false;
  }
  if (segment.p_memsz <= segment.p_filesz) return true;
  // The rest starts as zeros, and the reserved pages after the file's last one are zeros already.
  std::memset(reinterpret_cast<void*>(file_end), 0, page_above(file_end) - file_end);
  // qemu refuses an empty range.
  const uint64_t rest = end - page_above(file_end);
  return rest == 0 || sys::call(SYS_mprotect, page_above(file_end), rest, access) == 0;
}

struct Image {
  uint64_t base;
  Elf64_Ehdr header;
};

std::optional<Image> map_image(const std::string& path, uint64_t page) {
  const Binary binary(path);
  if (!binary || binary.header().e_type != ET_DYN) return std::nullopt;
  uint64_t size = 0;
  for (const Elf64_Phdr& segment : binary.segments()) {
    if (segment.p_type == PT_LOAD) size = std::max(size, segment.p_vaddr + segment.p_memsz);
  }
  const long base = sys::call(SYS_mmap, 0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base < 0) return std::nullopt;
  for (const Elf64_Phdr& segment : binary.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    if (!map_segment(segment, base, binary.file().fd(), page)) return std::nullopt;
  }
  return Image{static_cast<uint64_t>(base), binary.header()};
}

// The kernel's vector, but describing the loader as the program. That is how the loader knows that
// it was run as a command.
uint64_t auxiliary_value(const Elf64_auxv_t& entry, const Image& image) {
  switch (entry.a_type) {
    case AT_PHDR:
      return image.base + image.header.e_phoff;
    case AT_PHNUM:
      return image.header.e_phnum;
    case AT_ENTRY:
      return image.base + image.header.e_entry;
    default:
      return entry.a_un.a_val;
  }
}

// Where gdb looks for the list of loaded libraries; 0 if the launcher has no such place.
uint64_t debug_slot() {
  for (Elf64_Dyn* entry = _DYNAMIC; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_DEBUG) return reinterpret_cast<uint64_t>(&entry->d_un);
  }
  return 0;
}

}  // namespace

void enter_loader(const Plan& plan, const Words& options, const Words& arguments,
                  const Elf64_auxv_t* auxiliary) {
  const std::optional<Image> image = map_image(plan.loader, page_size(auxiliary));
  if (!image) return;

  // As the kernel does, this puts the program's arguments and variables end to end. Whatever sets a
  // process's title, as Node.js does, writes over them from the first to the last.
  const Words& variables = plan.variables.entries();
  const std::string strings =
      concat({join(arguments, {"\0", 1}), {"\0", 1}, join(variables, {"\0", 1})});
  const char* next = strings.c_str();
  std::vector<uint64_t> frame{0};
  const auto add = [&](const char* text) { frame.push_back(reinterpret_cast<uint64_t>(text)); };
  const auto add_next = [&](const std::string& text) {
    add(std::exchange(next, next + text.size() + 1));
  };

  add(plan.loader.c_str());
  add("--argv0");
  add_next(arguments[0]);
  for (const std::string& each : options) add(each.c_str());
  add(plan.program.c_str());
  std::for_each(arguments.begin() + 1, arguments.end(), add_next);
  frame[0] = frame.size() - 1;
  add(nullptr);
  std::ranges::for_each(variables, add_next);
  add(nullptr);
  frame.insert(frame.end(), {kAuxDebugSlot, debug_slot(), kAuxProgramPath,
                             reinterpret_cast<uint64_t>(plan.program.c_str())});
  do {
    frame.push_back(auxiliary->a_type);
    frame.push_back(auxiliary_value(*auxiliary, *image));
  } while (auxiliary++->a_type != AT_NULL);

  // The frame goes on the real stack, below ours, which is never returned to: the strings that it
  // points to stay where they are.
  const size_t size = frame.size() * sizeof(uint64_t);
  void* stack = __builtin_alloca_with_align(size, 128);
  std::memcpy(stack, frame.data(), size);
  machine::jump(image->base + image->header.e_entry, stack);
}

}  // namespace envctl::runtime
