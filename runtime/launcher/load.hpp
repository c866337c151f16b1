// Starts an ELF program under a plan.
#pragma once

#include <string>

#include "launch/plan.hpp"
#include "process.hpp"

namespace envctl::runtime {

inline constexpr std::string_view kRepair = "run `envctl verify --repair`";
// As a shell reports them.
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

[[noreturn]] void hand_over(const std::string& path, const Words& arguments,
                            const Environment& variables);

/// The path of one of the generation's own libraries, for a list of preloads. Empty if there is no
/// such library, or if the loader would split its path.
std::string preload_in(const std::string& alias, std::string_view file);

/// `program` is a native program or Python.
[[noreturn]] void load(const Process& process, const launch::Start& start,
                       const launch::Config& config, const launch::Program& program,
                       Words arguments);

}  // namespace envctl::runtime
