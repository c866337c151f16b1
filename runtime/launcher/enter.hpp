#pragma once

#include <string>

#include "process.hpp"

namespace envctl::runtime {

/// Runs a dynamic loader as execve would, but within this process, so that /proc/self/exe and the
/// name that `ps` shows stay the launcher's. Returns only if the loader cannot be mapped.
void enter_loader(const std::string& loader, const Words& arguments, const Environment& variables,
                  const Elf64_auxv_t* auxiliary);

}  // namespace envctl::runtime
