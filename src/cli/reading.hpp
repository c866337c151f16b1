// What the commands that only report on a lock share.
#pragma once

#include <vector>

#include "cli/command.hpp"
#include "project/lock.hpp"

namespace envctl::cli {

/// `--env`, `--prefix`, `--generation` and `--json`.
std::vector<Option> reading_options();
/// The lock of that generation, or the project's if no environment has been made.
Lock lock_to_read(const Arguments& arguments);
/// The project's lock, which may be ahead of the environment, unless a generation is named.
Lock newest_lock(const Arguments& arguments);

}  // namespace envctl::cli
