// The little that this layer needs of Linux, as raw system calls.
//
// The launcher has no C library, so nothing in this layer may use one, throw, or use src/base.
// Strings, vectors and algorithms are fine. A failure is an empty or false result.
#pragma once

#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/machine.hpp"

namespace envctl::launch::sys {

/// The call's result, or its errno negated.
template <typename... Args>
long call(long number, Args... args) {
  return machine::system_call(number, {(long)args...});  // Integers and pointers alike.
}

/// A file that is open for reading.
class File {
 public:
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  explicit operator bool() const { return fd_ >= 0; }
  long fd() const { return fd_; }
  uint64_t size() const;
  /// Fewer bytes if the file ends first.
  std::string read(uint64_t offset, size_t count) const;
  /// Its path with every link resolved.
  std::string real_path() const;

 private:
  long fd_;
};

std::optional<std::string> read_file(const std::string& path);
std::optional<std::string> read_link(const std::string& path);
std::optional<struct stat> status(const std::string& path, bool follow = true);
bool exists(const std::string& path);
std::vector<std::string> list_folder(const std::string& path, bool with_hidden = false);
std::string current_folder();
/// One that only this user can enter. It may be there already.
void make_folder(const std::string& path);
/// True also if the link is there already.
bool make_link(const std::string& target, const std::string& path);

}  // namespace envctl::launch::sys
