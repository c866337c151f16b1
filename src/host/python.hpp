#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/arch.hpp"
#include "base/path.hpp"
#include "base/variables.hpp"
#include "spec/version.hpp"

namespace envctl::host {

/// An existing Python installation, as it would start under given variables.
struct Python {
  Version version;
  Path executable;
  Path prefix;
  /// These differ from the two above in a venv.
  Path base_executable;
  Path base_prefix;
  /// sys.path, without the script's folder.
  std::vector<Path> path;
  /// The installation's own site-packages folders that are on `path`, in that order.
  std::vector<Path> sites;
  /// Under `~/.local`; empty unless it is on `path`.
  Path user_site;
  /// Such as ".cpython-311-x86_64-linux-gnu.so".
  std::string extension_suffix;
  Path include;
};

/// Asks the interpreter, which is looked up on PATH if it has no slash. No package is imported:
/// not `sitecustomize`, and not the `import` lines of .pth files.
Python probe_python(const Path& interpreter, Variables variables = current_variables());

/// What the files below a prefix say of its Python, for one that cannot be started here. Unset if
/// they show none.
std::optional<Python> read_python(const Path& prefix, Arch arch = kHostArch);

/// `probe_python` as a generation over it will start it: with no `~/.local` and no PYTHONPATH.
/// A command starts it only once.
Python probe_base(const Path& interpreter);

}  // namespace envctl::host
