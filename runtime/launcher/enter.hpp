#pragma once

#include "launch/plan.hpp"
#include "process.hpp"

namespace envctl::runtime {

/// Runs the plan's dynamic loader as execve would, but within this process, so that /proc/self/exe
/// and the name that `ps` shows stay the launcher's. Returns only if the loader cannot be mapped.
void enter_loader(const launch::Plan& plan, const Words& options, const Words& arguments,
                  const Elf64_auxv_t* auxiliary);

}  // namespace envctl::runtime
