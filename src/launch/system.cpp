#include "launch/system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "launch/words.hpp"

namespace envctl::launch::sys {

// O_NONBLOCK, so that a FIFO under a library's name cannot hang a start.
File::File(const std::string& path)
    : fd_(call(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}

File::~File() {
  if (fd_ >= 0) call(SYS_close, fd_);
}

uint64_t File::size() const {
  struct stat facts{};
  return call(SYS_fstat, fd_, &facts) == 0 ? facts.st_size : 0;
}

std::string File::read(uint64_t offset, size_t count) const {
  std::string bytes(count, '\0');
  size_t filled = 0;
  while (filled < count) {
    const long got = call(SYS_pread64, fd_, &bytes[filled], count - filled, offset + filled);
    if (got == -EINTR) continue;
    if (got <= 0) break;
    filled += got;
  }
  bytes.resize(filled);
  return bytes;
}

std::string File::real_path() const {
  return read_link("/proc/self/fd/" + decimal(fd_)).value_or("");
}

std::optional<std::string> read_file(const std::string& path) {
  constexpr uint64_t kLimit = 64 << 20;
  constexpr uint64_t kUsualSize = 4096;  // Files in /proc report no size.
  const File file(path);
  if (!file) return std::nullopt;
  const uint64_t size = file.size();
  return file.read(0, size == 0 ? kUsualSize : std::min(size, kLimit));
}

std::optional<std::string> read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const long size = call(SYS_readlinkat, AT_FDCWD, path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string(target.data(), size);
}

std::optional<struct stat> status(const std::string& path, bool follow) {
  struct stat facts{};
  const int flags = follow ? 0 : AT_SYMLINK_NOFOLLOW;
  if (call(SYS_newfstatat, AT_FDCWD, path.c_str(), &facts, flags) != 0) return std::nullopt;
  return facts;
}

bool exists(const std::string& path) {
  return call(SYS_faccessat, AT_FDCWD, path.c_str(), F_OK) == 0;
}

std::vector<std::string> list_folder(const std::string& path, bool with_hidden) {
  const File folder(path);
  std::vector<std::string> names;
  alignas(dirent64) std::array<char, 16384> buffer;
  long size = 0;
  while ((size = call(SYS_getdents64, folder.fd(), buffer.data(), buffer.size())) > 0) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      const std::string_view name = entry->d_name;
      if (with_hidden ? name != "." && name != ".." : name[0] != '.') names.emplace_back(name);
      at += entry->d_reclen;
    }
  }
  return names;
}

std::string current_folder() {
  std::array<char, PATH_MAX> path;
  return call(SYS_getcwd, path.data(), path.size()) > 0 ? path.data() : "";
}

void make_folder(const std::string& path) {
  call(SYS_mkdirat, AT_FDCWD, path.c_str(), 0700);
}

bool make_link(const std::string& target, const std::string& path) {
  const long result = call(SYS_symlinkat, target.c_str(), AT_FDCWD, path.c_str());
  return result == 0 || result == -EEXIST;
}

}  // namespace envctl::launch::sys
