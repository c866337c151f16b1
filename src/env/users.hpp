#pragma once

// Who runs in a generation, as far as this node's processes show. Running takes no lock, so this
// reads /proc; where that does not tell, the answer is "perhaps".

#include <ctime>

#include "base/path.hpp"
#include "base/text.hpp"

namespace envctl::env {

class ProcessTable {
 public:
  struct Use {
    /// "process 4121 (bash) runs in it".
    std::string reason;
    /// False if a process only may run in it: another user's, which we cannot look into.
    bool certain = true;
  };

  /// Takes a look at all processes but this one.
  ProcessTable();

  /// The strongest sign that a generation, made at this time, is in use.
  std::optional<Use> use_of(const Path& generation, std::time_t made) const;

 private:
  struct Process {
    std::string label;
    std::string name;
    /// Its program, working folder, generation, open files and search paths, with links resolved.
    std::vector<Path> places;
    /// Its arguments and variables.
    std::string words;
    bool is_opaque = false;
    uint64_t user = 0;
    std::time_t started = 0;
  };

  static std::optional<Process> read_process(const Path& folder, std::time_t boot);

  std::vector<Process> processes_;
};

}  // namespace envctl::env
