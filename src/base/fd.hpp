#pragma once

#include <fcntl.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "base/path.hpp"

namespace envctl {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

  /// Closes a file that was written. Network file systems report a full quota only here.
  void close(const Path& path);

 private:
  int fd_ = -1;
};

// `path` in these functions names the file in errors. O_CLOEXEC is always added.
Fd open_file(const Path& path, int flags = O_RDONLY, mode_t mode = 0666);
Fd open_folder(const Path& path);
/// The end that is read, and the end that is written.
std::pair<Fd, Fd> make_pipe();
void write_all(const Fd& fd, std::string_view bytes, const Path& path);
/// Fills `buffer` unless the file ends first; returns the number of bytes read.
size_t read_full(const Fd& fd, std::span<char> buffer, const Path& path);
uint64_t file_size(const Fd& fd, const Path& path);

/// A whole regular file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const Path& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

}  // namespace envctl
