// The few facts of an ELF file that a start needs. src/elf is the full reader.
#pragma once

#include <elf.h>

#include <string>
#include <vector>

#include "launch/system.hpp"

namespace envctl::launch {

class Binary {
 public:
  explicit Binary(const std::string& path);

  /// Whether it is an ELF file for this machine.
  explicit operator bool() const { return !segments_.empty(); }
  bool is_for_another_machine() const {
    return header_.e_machine != EM_NONE && header_.e_machine != machine::kElf;
  }
  const sys::File& file() const { return file_; }
  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }

  // Empty if it has none.
  std::string interpreter() const;
  std::string soname() const;

 private:
  std::string contents_of(uint32_t type) const;

  sys::File file_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
};

}  // namespace envctl::launch
