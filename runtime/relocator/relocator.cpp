// The relocator. Conda writes an environment's path into its files as it installs them. Ours hold
// a placeholder instead, and this library, which the launcher preloads, fills it in as they are
// used:
//
//   ELF files   each listed string is rewritten in memory, before the file's constructors run
//   texts       opening a listed file to read it gives a copy in memory
//
// `open` is called from signal handlers and from allocators, so nothing here allocates, and an open
// of any other file costs no system call beyond its own.

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include "launch/relocations.hpp"
#include "launch/system.hpp"

// glibc's other name for `fopen`. Finding the first with `dlsym` would need libdl before 2.34.
FILE* real_fopen(const char* path, const char* mode) asm("_IO_fopen");

namespace {

using envctl::launch::kRelocatedPrefix;
using envctl::launch::Relocation;
using envctl::launch::sys::call;
using Text = std::string_view;
using PathBuffer = std::array<char, PATH_MAX>;

// Set once, before the program has a second thread.
Text own_path;
Text prefix;
std::span<const Relocation> rows;
const char* paths = nullptr;

bool join(PathBuffer& path, Text folder, Text name) {
  if (folder.size() + name.size() + 2 > path.size()) return false;
  char* end = std::ranges::copy(folder, path.data()).out;
  *end++ = '/';
  *std::ranges::copy(name, end).out = '\0';
  return true;
}

long open_own(Text name) {
  PathBuffer path;
  if (!join(path, prefix, name)) return -1;
  return call(SYS_openat, AT_FDCWD, path.data(), O_RDONLY | O_CLOEXEC);
}

// Empty if it cannot be mapped.
Text map_own(Text name) {
  const long file = open_own(name);
  if (file < 0) return {};
  const long size = call(SYS_lseek, file, 0, SEEK_END);
  const long address = call(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file, 0);
  call(SYS_close, file);
  return address < 0 ? Text() : Text(reinterpret_cast<const char*>(address), size);
}

std::span<const Relocation> rows_for(uint64_t key) {
  return std::ranges::equal_range(rows, key, {}, &Relocation::key);
}

// Gives `text` in pieces, with the generation's path for each placeholder.
void fill_in(Text text, auto&& emit) {
  for (size_t at = 0; (at = text.find(kRelocatedPrefix)) != Text::npos;) {
    emit(Text(text.begin(), text.begin() + at));
    emit(prefix);
    text.remove_prefix(at + kRelocatedPrefix.size());
  }
  emit(text);
}

// ELF files

std::span<const ElfW(Phdr)> segments_of(const dl_phdr_info& object) {
  return {object.dlpi_phdr, object.dlpi_phnum};
}

uint64_t dynamic_section_of(const dl_phdr_info& object) {
  const auto segments = segments_of(object);
  const auto found = std::ranges::find(segments, PT_DYNAMIC, &ElfW(Phdr)::p_type);
  return found != segments.end() ? found->p_vaddr : 0;
}

// Another file may have the same key, so this trusts nothing of the row that it can check.
void rewrite(char* string, size_t rest, uint64_t room, uint32_t flags) {
  const Text old(string, ::strnlen(string, rest));
  if (!old.starts_with(kRelocatedPrefix) || prefix.size() > kRelocatedPrefix.size() + room) return;
  size_t size = 0;
  fill_in(old, [&](Text piece) { size += piece.size(); });
  const size_t extent = std::max(size, old.size());
  if (extent >= rest || std::any_of(string + old.size(), string + extent + 1, std::identity())) {
    return;
  }
  const long copy =
      call(SYS_mmap, 0, extent, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy < 0) return;
  char* end = reinterpret_cast<char*>(copy);
  fill_in(old, [&](Text piece) { end = std::ranges::copy(piece, end).out; });

  const uint64_t page = reinterpret_cast<uint64_t>(string) & ~(::getauxval(AT_PAGESZ) - 1);
  const uint64_t length = reinterpret_cast<uint64_t>(string) + extent - page;
  const int access =
      PROT_READ | ((flags & PF_X) != 0 ? PROT_EXEC : 0) | ((flags & PF_W) != 0 ? PROT_WRITE : 0);
  if (call(SYS_mprotect, page, length, access | PROT_WRITE) == 0) {
    std::memcpy(string, reinterpret_cast<char*>(copy), extent);
    call(SYS_mprotect, page, length, access);
  }
  call(SYS_munmap, copy, extent);
}

void relocate(const dl_phdr_info& object) {
  for (const Relocation& row : rows_for(dynamic_section_of(object))) {
    for (const ElfW(Phdr) & segment : segments_of(object)) {
      const uint64_t offset = row.place - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || offset >= segment.p_filesz) continue;
      rewrite(reinterpret_cast<char*>(object.dlpi_addr + row.place), segment.p_filesz - offset,
              row.detail, segment.p_flags);
    }
  }
}

// The loader holds a lock while it calls this, and lists new objects last.
int relocate_if_new(dl_phdr_info* object, size_t /*size*/, void* counter) {
  static uint64_t loads = 0, unloads = 0;
  static size_t done = 0;
  const size_t index = (*static_cast<size_t*>(counter))++;
  if (index == 0) {
    if (std::exchange(loads, object->dlpi_adds) == object->dlpi_adds) return 1;
    if (std::exchange(unloads, object->dlpi_subs) != object->dlpi_subs) done = 0;
  }
  if (index < done) return 0;
  relocate(*object);
  done = index + 1;
  return 0;
}

// Texts

bool is_in_folder(int base, Text folder, Text own_folder) {
  PathBuffer path;
  struct stat given{}, own{};
  return join(path, folder.empty() ? "." : folder, ".") &&
         call(SYS_newfstatat, base, path.data(), &given, 0) == 0 &&
         join(path, prefix, own_folder) &&
         call(SYS_newfstatat, AT_FDCWD, path.data(), &own, 0) == 0 && given.st_dev == own.st_dev &&
         given.st_ino == own.st_ino;
}

long make_memory_file() {
  constexpr long kCloseOnExec = 1;
  const long file = call(envctl::launch::machine::kMemfdCreate, "envctl", kCloseOnExec);
  constexpr int kTemporary = 020000000 | O_DIRECTORY;  // O_TMPFILE
  return file >= 0 ? file
                   : call(SYS_openat, AT_FDCWD, "/tmp", kTemporary | O_RDWR | O_CLOEXEC, 0600);
}

// The copy takes over the descriptor, whose number and flags the program may count on.
void replace_with_copy(int file, Text source) {
  const Text text = map_own(source);
  if (text.empty()) return;
  const long copy = make_memory_file();
  bool whole = copy >= 0;
  fill_in(text, [&](Text piece) {
    whole = whole && call(SYS_write, copy, piece.data(), piece.size()) == std::ssize(piece);
  });
  struct stat facts{};
  if (whole && call(SYS_fstat, file, &facts) == 0) {
    const std::array times{facts.st_atim, facts.st_mtim};
    call(SYS_fchmod, copy, facts.st_mode & 0777);
    call(SYS_utimensat, copy, nullptr, times.data(), 0);
    call(SYS_lseek, copy, 0, SEEK_SET);
    call(SYS_dup3, copy, file, (call(SYS_fcntl, file, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
  }
  call(SYS_close, copy);
  call(SYS_munmap, text.data(), text.size());
}

void serve(int file, int base, Text path) {
  const Text folder(path.begin(), path.begin() + (path.rfind('/') + 1));
  path.remove_prefix(folder.size());
  for (const Relocation& row : rows_for(envctl::launch::text_key(path))) {
    if (!is_in_folder(base, folder, paths + row.place)) continue;
    return replace_with_copy(file, paths + row.detail);
  }
}

int open_file(int base, const char* path, int flags, mode_t mode) {
  const long file = call(SYS_openat, base, path, flags, mode);
  if (file < 0) {
    errno = static_cast<int>(-file);
    return -1;
  }
  if ((flags & (O_ACCMODE | O_PATH | O_DIRECTORY)) == O_RDONLY) {
    serve(static_cast<int>(file), base, path);
  }
  return static_cast<int>(file);
}

// Start

// Where the launcher had to use LD_PRELOAD, it put this library last.
void leave_ld_preload() {
  constexpr Text kName = "LD_PRELOAD=";
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const Text text(*entry);
    if (!text.starts_with(kName) || !text.ends_with(own_path)) continue;
    const size_t kept = text.size() - own_path.size();
    if (kept > kName.size()) {
      (*entry)[kept - 1] = '\0';
    } else {
      for (; *entry != nullptr; ++entry) entry[0] = entry[1];
    }
    return;
  }
}

int note_own_path(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  const uint64_t dynamic = object->dlpi_addr + dynamic_section_of(*object);
  if (dynamic != reinterpret_cast<uint64_t>(_DYNAMIC)) return 0;
  own_path = object->dlpi_name;
  return 1;
}

void read_table() {
  ::dl_iterate_phdr(note_own_path, nullptr);
  if (!own_path.ends_with(envctl::launch::kRelocatorFile)) return;
  prefix = Text(own_path.data(), own_path.size() - envctl::launch::kRelocatorFile.size() - 1);
  const Text table = map_own(envctl::launch::kRelocationsFile);
  uint64_t count = 0;
  if (table.size() <= sizeof count || table.back() != '\0') return;
  std::memcpy(&count, table.data(), sizeof count);
  if (count > (table.size() - sizeof count) / sizeof(Relocation)) return;
  rows = {reinterpret_cast<const Relocation*>(table.data() + sizeof count), count};
  paths = table.data() + sizeof count + rows.size_bytes();
}

void relocate_new_objects() {
  if (own_path.empty()) read_table();
  size_t counter = 0;
  ::dl_iterate_phdr(relocate_if_new, &counter);
}

[[gnu::constructor]] void start() {
  relocate_new_objects();
  if (environ != nullptr && !own_path.empty()) leave_ld_preload();
}

}  // namespace

#pragma GCC visibility push(default)

// The `_init` of every ELF file calls this profiling hook if it exists, before the constructors. So
// it sees each `dlopen` in time, with none of the costs of an audit library.
void on_init() asm("__gmon_start__");
void on_init() {
  relocate_new_objects();
}

// On both machines a variadic mode arrives as a fixed one would, and the kernel heeds it only if it
// must.
int open_path(const char* path, int flags, mode_t mode) asm("open");
int open_path(const char* path, int flags, mode_t mode) {
  return open_file(AT_FDCWD, path, flags, mode);
}

int open_below(int base, const char* path, int flags, mode_t mode) asm("openat");
int open_below(int base, const char* path, int flags, mode_t mode) {
  return open_file(base, path, flags, mode);
}

FILE* open_stream(const char* path, const char* mode) asm("fopen");
FILE* open_stream(const char* path, const char* mode) {
  FILE* stream = real_fopen(path, mode);
  if (stream != nullptr && mode[0] == 'r' && std::strchr(mode, '+') == nullptr) {
    serve(::fileno(stream), AT_FDCWD, path);
  }
  return stream;
}

#pragma GCC visibility pop

asm(R"(
  .irp name, open64, __open_2, __open64_2
  .globl \name
  .set \name, open
  .endr
  .irp name, openat64, __openat_2, __openat64_2
  .globl \name
  .set \name, openat
  .endr
  .globl fopen64
  .set fopen64, fopen
)");
