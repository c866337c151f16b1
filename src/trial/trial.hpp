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
  /// The user's own, which are read for what they use. Of the packages, only the others are then
  /// imported.
  std::vector<Path> programs;
  /// A shell command of the user's, to run in a copy of the project.
  std::string command;
  Path project;
  /// Where what it compiles is kept, and a generation that may have some of that; see
  /// envctl_bytecode.py.
  Path bytecode;
  Path earlier;
};

/// The user's command in messages. Its own words may hold a secret, and are never repeated.
inline constexpr const char* kCommand = "the `--try` command";

struct Failure {
  enum class Kind {
    broken,     ///< It would fail anywhere.
    not_tried,  ///< This node or the sandbox is the cause, or it is not known.
  };

  Kind kind = Kind::broken;
  std::string package;
  /// It is in a command or a sub-module, and the package itself imports; or a program may never get
  /// there.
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
  /// The dotted name that a module lacks.
  std::string missing_name;
  /// Set if a program or the user's command fails: where, as in "train.py:3".
  std::string place;
  /// The version that a program asserts of `package`.
  std::string asserted_version;
  /// The folder in which the project has a source of its own for what is missing.
  std::string vendored;
  bool is_command = false;
  /// False for a command that the sandbox stops, or that fails in another way than by a Python
  /// error.
  bool may_be_repaired = true;
};

struct Report {
  std::vector<Failure> failures;
  /// The programs, and the project's modules that they reach.
  Strings files_read;
  /// The packages that those use.
  Strings used;
  /// Folders of the project that they import from, and that Python would not search.
  Strings unlisted;
};

/// Where a trial leaves start hints, below its `Request::bytecode`.
inline Path hints_in(const Path& bytecode) {
  return bytecode / "hints";
}

Report run_trial(const Request& request);

/// Differs if the trial could judge the same files otherwise.
std::string trial_key(const Request& request);

}  // namespace envctl::trial
