#include "check/check.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/process.hpp"
#include "check/passes.hpp"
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

/// The generation that this Python is, or that its venv was made from.
std::optional<Path> generation_of(const host::Python& python) {
  const Path linked = fs::canonical(python.executable).parent_path().parent_path();
  for (const Path& prefix : {python.prefix, linked, python.base_prefix}) {
    if (is_file(prefix / std::string(launch::kConfigFile))) return prefix;
  }
  return std::nullopt;
}

Path find_interpreter(const Path& interpreter) {
  const auto program =
      contains(interpreter.native(), "/") ? interpreter : find_program(interpreter.native());
  if (program && is_file(*program)) return *program;
  throw Error("there is no program `{}`", interpreter)
      .hint("name the `python` program of a venv, a conda environment or the system");
}

/// A Python of the other architecture cannot be asked, so its files have to tell.
Report check_unrunnable(Subject subject, const Path& program) {
  const Path prefix = fs::canonical(program.parent_path().parent_path());
  const std::string current(
      trim(read_file_if_exists(prefix / std::string(launch::kCurrentFile)).value_or("")));
  for (const Path& each : {prefix, prefix / current}) {
    if (is_file(each / std::string(launch::kConfigFile)))
      return check_installed(each, subject.target, subject.variables);
  }
  auto python = host::read_python(prefix, subject.arch);
  if (!python) {
    throw Error("`{}` is for {}, and there is no `lib/python3.*/site-packages` beside it", program,
                subject.arch)
        .hint("run the check on an {} node", subject.arch);
  }
  subject.python = *std::move(python);
  subject.library_path = library_path_of(subject.variable("LD_LIBRARY_PATH"));
  ElfCache elf_cache(subject.arch);
  return run_passes(subject, elf_cache);
}

}  // namespace

Arch arch_of_python(const Path& interpreter) {
  const Path program = find_interpreter(interpreter);
  if (::access(program.c_str(), R_OK) != 0) return kHostArch;
  return elf::arch_of(MappedFile(program).bytes()).value_or(kHostArch);
}

Report check_python(const Path& interpreter, const Target& target, const Variables& variables) {
  const Path program = find_interpreter(interpreter);
  Subject subject{.arch = arch_of_python(program),
                  .program = fs::canonical(program).string(),
                  .variables = variables,
                  .target = target};
  require_arch_of_target(subject.arch, target);
  if (subject.arch != kHostArch) return check_unrunnable(subject, absolute_path(program));
  subject.library_path = library_path_of(subject.variable("LD_LIBRARY_PATH"));
  subject.preloads = launch::fields(subject.variable("LD_PRELOAD"), ": ");
  try {
    subject.python = probe_despite_libraries(program, variables);
  } catch (const Error&) {
    // `conda-meta` may know which of its files are gone.
    const Path prefix = Path(subject.program).parent_path().parent_path();
    if (is_folder(prefix / "conda-meta")) subject.python.prefix = prefix;
    return check_dead_interpreter(subject);
  }
  if (const auto generation = generation_of(subject.python)) {
    if (*generation == subject.python.prefix)
      return check_installed(*generation, target, variables);
    return check_venv_over(*generation, subject.python.executable, target, variables);
  }
  // What was named may be a shim, such as pyenv's.
  subject.program = fs::canonical(subject.python.executable).string();
  ElfCache elf_cache;
  return run_passes(subject, elf_cache);
}

}  // namespace envctl::check
