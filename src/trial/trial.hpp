// The trial imports packages and loads their commands, in the sandbox, with no network, and with a
// home directory that is thrown away. `check` predicts; this sees.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/path.hpp"
#include "base/text.hpp"

namespace envctl::trial {

/// A Python distribution to try.
struct Subject {
  std::string name;
  /// A module that is named like one of them is imported too, as `dask.dataframe` is.
  Strings extras;
  /// Its dependencies may be much newer than it, so its largest subpackages are imported too.
  bool may_lag = false;
  /// It is no Python package. If it has a program of its own name, that is started.
  bool is_program = false;
};

using Subjects = std::vector<Subject>;

struct Request {
  Path python;
  /// What it may read besides the system's directories.
  std::vector<Path> readable;
  /// Unset for all that the user seems to have installed.
  std::optional<Subjects> packages;
  /// Binaries to load too, each after its package: pairs of package and path.
  std::vector<std::pair<std::string, std::string>> files;
  /// Keep PYTHONPATH and `~/.local`, as the user's own Python would.
  bool as_user_has_it = false;
};

struct Failure {
  enum class Kind {
    broken,     ///< It would fail anywhere.
    not_tried,  ///< This node or the sandbox is the cause, or it is not known.
  };

  Kind kind = Kind::broken;
  std::string package;
  /// It is in a command or a sub-module, and the package itself imports.
  bool is_in_a_part = false;
  /// Set if it is about loading a binary.
  std::string file;
  /// What fails and how, worded like an Error.
  std::string text;
  std::string fix;
  /// The distributions in the traceback, the likeliest culprit first. "python" may be one.
  Strings involved;
  std::string missing_module;
  std::string missing_library;
};

std::vector<Failure> run_trial(const Request& request);

/// Differs if the trial could judge the same files otherwise.
std::string trial_key(const Request& request);

}  // namespace envctl::trial
