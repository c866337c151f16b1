#include "base/fd.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace envctl {

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

void Fd::close(const Path& path) {
  if (::close(release()) != 0 && errno != EINTR) throw os_error("write", path);
}

Fd open_file(const Path& path, int flags, mode_t mode) {
  Fd fd(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) throw os_error((flags & O_CREAT) != 0 ? "create" : "open", path);
  return fd;
}

Fd open_folder(const Path& path) {
  return open_file(path, O_RDONLY | O_DIRECTORY);
}

std::pair<Fd, Fd> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw os_error("create", "a pipe");
  // With the usual 64 kB, the two sides would mostly wait for each other.
  ::fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
  return {Fd(ends[0]), Fd(ends[1])};
}

void write_all(const Fd& fd, std::string_view bytes, const Path& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw os_error("write", path);
    bytes.remove_prefix(written);
  }
}

size_t read_full(const Fd& fd, std::span<char> buffer, const Path& path) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = ::read(fd.get(), buffer.data() + filled, buffer.size() - filled);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw os_error("read", path);
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

uint64_t file_size(const Fd& fd, const Path& path) {
  struct stat status{};
  if (::fstat(fd.get(), &status) != 0) throw os_error("examine", path);
  return status.st_size;
}

MappedFile::MappedFile(const Path& path) {
  // O_NONBLOCK, because opening a FIFO would otherwise wait for a writer.
  const Fd fd = open_file(path, O_RDONLY | O_NONBLOCK);
  const uint64_t size = file_size(fd, path);
  if (size == 0) return;
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd.get(), 0);
  if (address == MAP_FAILED) throw os_error("map", path);
  bytes_ = {static_cast<const char*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace envctl
