// What `create` and `lock` share: the options that describe an environment.
#pragma once

#include <vector>

#include "cli/command.hpp"
#include "sync/sync.hpp"

namespace envctl::cli {

std::vector<Option> description_options();

/// Writes what they say into the nearest project, or into a new one here, and runs the job.
int describe_and_sync(sync::Job job, const Arguments& arguments, Console& console);

}  // namespace envctl::cli
