// This process, as the two bare programs see it.
#pragma once

#include <elf.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "launch/environment.hpp"
#include "launch/words.hpp"

namespace envctl::runtime {

using launch::Environment;
using launch::Words;

struct Process {
  /// From the stack as the kernel leaves it.
  explicit Process(long* stack);

  /// The path that was given to execve.
  std::string invoked_path() const;
  /// This program's file, with every link resolved.
  std::string own_path() const;

  Words arguments;
  Environment variables;
  const Elf64_auxv_t* auxiliary;
};

/// Each program's `main`.
[[noreturn]] void start(const Process& process);

[[noreturn]] void exit_with(int status);
void print_aside(std::string_view text);
[[noreturn]] void fail(std::initializer_list<std::string_view> message, std::string_view hint,
                       int status = 1);

/// The strings' addresses, and a null.
std::vector<const char*> pointers_to(const Words& words);
/// Returns only on failure, with the errno.
int execute(const std::string& path, const Words& arguments, const Environment& variables);

/// The variables, with these under names that mean nothing to the dynamic loader.
Environment hide_from_loader(Environment variables, std::initializer_list<std::string_view> names);

/// The name of the live generation; empty if `prefix` has none.
std::string current_generation(const std::string& prefix);

}  // namespace envctl::runtime
