#include "check/check.hpp"

#include "base/files.hpp"
#include "base/process.hpp"
#include "check/examination.hpp"
#include "check/examine.hpp"
#include "check/jit.hpp"
#include "launch/names.hpp"
#include "launch/words.hpp"

namespace envctl::check {
namespace {

/// An empty entry of LD_LIBRARY_PATH means the current folder.
Strings library_path_of(const std::string& value) {
  if (value.empty()) return {};
  const std::string list = replace_all(value, ";", ":");
  const auto folders = split(list, ':');
  return {folders.begin(), folders.end()};
}

/// The library path may be what keeps the interpreter from running, and that is worth explaining.
host::Python probe_despite_libraries(const Path& interpreter, Variables variables) {
  try {
    return host::probe_python(interpreter, variables);
  } catch (const Error&) {
    if (variables.erase("LD_LIBRARY_PATH") == 0) throw;
    return host::probe_python(interpreter, variables);
  }
}

}  // namespace

Report examine(const Subject& subject, Shelf& shelf) {
  Findings findings;
  const Inventory inventory(subject, shelf);
  const Owners owners(subject, inventory);
  Loader loader(shelf, HostPaths::read(), subject.library_path, subject.target.cpu);
  const Survey found = survey(subject, inventory, loader, examine_jit_caches(subject, findings));
  const Examination exam{subject, inventory, owners, found, loader.host(), shelf, findings};
  examine_packages(exam);
  examine_failures(exam);
  examine_origins(exam);
  examine_glibc(exam);
  examine_gpu(exam);
  return {findings.sorted(), found.uses.size(), inventory.packages().size()};
}

Report examine_dead_interpreter(const Subject& subject) {
  Shelf shelf;
  const Library* program = shelf.open(subject.program);
  if (program == nullptr || !elf::has_magic(program->bytes())) throw;
  Report report = examine(subject, shelf);
  if (report.ok()) throw;
  return report;
}

Report check_python(const Path& interpreter, const Target& target, const Variables& variables) {
  const auto program =
      contains(interpreter.native(), "/") ? interpreter : find_program(interpreter.native());
  if (!program || !is_file(*program)) {
    throw Error("there is no program `{}`", interpreter)
        .hint("name the `python` program of a venv, a conda environment or the system");
  }
  Subject subject{
      .program = fs::canonical(*program).string(), .variables = variables, .target = target};
  subject.library_path = library_path_of(subject.variable("LD_LIBRARY_PATH"));
  subject.preloads = launch::fields(subject.variable("LD_PRELOAD"), ": ");
  try {
    subject.python = probe_despite_libraries(*program, variables);
  } catch (const Error&) {
    return examine_dead_interpreter(subject);
  }
  if (is_file(subject.python.prefix / std::string(launch::kConfigFile)))
    return check_installed(subject.python.prefix, target, variables);
  // What was named may be a shim, such as pyenv's.
  subject.program = fs::canonical(subject.python.executable).string();
  Shelf shelf;
  return examine(subject, shelf);
}

}  // namespace envctl::check
