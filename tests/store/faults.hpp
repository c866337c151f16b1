#pragma once

#include <sys/types.h>

#include <functional>
#include <initializer_list>
#include <string>

namespace envctl::testing {

/// Runs `work` in a child process, which exits with 1 if it throws or an expectation fails.
/// No other thread may be running: under ASan, the child can inherit a held lock of the allocator.
pid_t in_child(const std::function<void()>& work);
/// Waits for a child; true if it exited with 0.
bool succeeds(pid_t child);

/// The name that a process of another node gives to its locks and scratch folders.
std::string owner_on_another_node(int pid);

/// Makes these system calls fail with `code` in this process from now on.
void fail_system_calls(std::initializer_list<int> calls, int code);

}  // namespace envctl::testing
