// The variables that a generation's programs get.
#pragma once

#include <string>
#include <vector>

#include "launch/config.hpp"
#include "launch/environment.hpp"

namespace envctl::launch {

/// What the names in braces in a setting stand for; empty where this node has no such thing.
struct Places {
  std::string prefix;
  std::string cache;
  std::string driver;
};

/// NAME=DIGEST, by which a later start knows a value that an earlier one gave.
std::string mark_of(std::string_view name, std::string_view value);
/// Unsets the variables that still have the value of their mark.
void withdraw_marked(Environment& variables, const Words& marks);

/// Sets PATH and the settings. Starts nest, also across nodes and generations (`srun` passes every
/// variable on), so what an earlier start set is worked out afresh, while what the user has set
/// since entering this generation is left alone.
void activate(Environment& variables, const Words& program_folders,
              const std::vector<Setting>& settings, const Places& places);

/// Drops PYTHONHOME, and entries of PYTHONPATH that are another Python's site-packages.
void drop_foreign_python(Environment& variables, const std::string& root);

/// Drops entries of LD_PRELOAD that would take the place of one of the generation's libraries.
void drop_rival_preloads(Environment& variables, const std::string& root);

}  // namespace envctl::launch
