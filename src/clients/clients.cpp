#include "clients/clients.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lock.hpp"
#include "base/url.hpp"
#include "clients/client_calls.hpp"
#include "project/config.hpp"

namespace envctl::clients {
namespace {

std::optional<Strings> pip_program() {
  for (const char* name : {"pip3", "pip"}) {
    if (const auto pip = find_program(name)) return Strings{pip->native()};
  }
  const auto python = find_program("python3");
  if (!python || !run({.argv = {python->native(), "-c", "import pip"}}).ok()) return std::nullopt;
  return Strings{python->native(), "-m", "pip"};
}

// A release has one; a build tree does not.
std::optional<Path> carried_conda() {
  const Path program = own_programs() / "micromamba";
  return is_file(program) ? std::optional(program) : std::nullopt;
}

std::optional<Path> conda_program() {
  // In a shell that they have set up, these are functions, and only a variable names the program.
  const auto named_by = [](const char* name) -> std::optional<Path> {
    const auto path = variable(name);
    return path && is_file(*path) ? std::optional<Path>(*path) : std::nullopt;
  };
  for (const auto& found :
       {find_program("micromamba"), find_program("mamba"), named_by("MAMBA_EXE"),
        find_program("conda"), named_by("CONDA_EXE"), carried_conda()}) {
    if (found) return found;
  }
  return std::nullopt;
}

// Its packages are thrown away, and it is whole once it has its mark.
Path own_python(const Path& cache) {
  // The clients list each prefix in ~/.conda/environments.txt, unless it is named like this.
  const Path prefix = cache / "skeleton_pip", done = prefix / "done";
  const FileLock lock = FileLock::acquire(prefix.native() + ".lock");
  if (is_file(done) && is_file(prefix / "bin/python")) return prefix / "bin/python";
  remove_tree(prefix);
  const TempFolder packages(cache);
  Command conda = require_conda();
  conda.argv.insert(conda.argv.end(),
                    {"create", "--yes", "--prefix", prefix.native(), "--override-channels",
                     "--channel", "conda-forge", "python=3.12", "pip"});
  (*conda.variables)["CONDA_PKGS_DIRS"] = packages.path().native();
  conda.variables->erase("CONDA_OVERRIDE_GLIBC");
  if (const Outcome outcome = run(conda); !outcome.ok()) {
    throw Error("there is no pip on PATH, and conda-forge's cannot be had{}",
                quote_tail(redact(outcome.err)))
        .hint("{}", kNoPipHint)
        .with_kind(Error::Kind::outage);
  }
  write_file(done, "");
  return prefix / "bin/python";
}

}  // namespace

Error client_failure(std::string_view client, const Batch& batch, const Outcome& outcome) {
  const std::string& said = trim(outcome.err).empty() ? outcome.out : outcome.err;
  const std::string others =
      batch.size() > 1 ? " and " + counted(batch.size() - 1, "other file") : "";
  Error error("{} did not fetch `{}`{}{}", client, batch[0]->file, others,
              quote_tail(redact(said)));
  if (contains(said, "DO NOT MATCH THE HASHES")) {
    return std::move(error).hint(
        "the index now has another file of that name; if you trust it, run `envctl update {}`",
        batch[0]->name);
  }
  if (auto full = full_disk_in(said, error.what())) return *std::move(full);
  if (contains(said, "No matching distribution")) {
    return std::move(error)
        .hint(
            "if the index lacks that release, `envctl update NAME` takes another; or set "
            "ENVCTL_MIRROR to a mirror made with `envctl mirror`")
        .with_kind(Error::Kind::missing_file);
  }
  return std::move(error)
      .hint(
          "check that {} can reach its index from this node, and the login in `~/.netrc`; or set "
          "ENVCTL_MIRROR to a mirror made with `envctl mirror`",
          client)
      .with_kind(Error::Kind::outage);
}

Variables with_pip_settings(Variables variables) {
  // NVIDIA's containers pin their own torch this way. An empty value would leave pip.conf's in
  // force.
  variables["PIP_CONSTRAINT"] = "/dev/null";
  variables["PIP_REQUIRE_VIRTUALENV"] = "0";
  variables["PIP_DISABLE_PIP_VERSION_CHECK"] = "1";
  variables["PIP_NO_INPUT"] = "1";
  return variables;
}

std::optional<Command> find_pip() {
  std::optional<Strings> argv = pip_program();
  if (!argv) return std::nullopt;
  return Command{.argv = std::move(*argv), .variables = with_pip_settings(current_variables())};
}

Command require_pip(const Path& cache) {
  if (std::optional<Command> pip = find_pip()) return std::move(*pip);
  if (!find_conda())
    throw Error("there is no pip on PATH to fetch from PyPI").hint("{}", kNoPipHint);
  return {.argv = {own_python(cache).native(), "-sm", "pip"},
          .variables = with_pip_settings(current_variables())};
}

std::optional<Command> find_conda() {
  const std::optional<Path> program = conda_program();
  if (!program) return std::nullopt;
  Variables variables = current_variables();
  variables["CONDA_OVERRIDE_CUDA"] = "99.0";
  variables["CONDA_OVERRIDE_GLIBC"] = "2.99";
  return Command{.argv = {program->native()}, .variables = std::move(variables)};
}

Command require_conda() {
  if (std::optional<Command> conda = find_conda()) return std::move(*conda);
  throw Error("there is no micromamba, mamba or conda on PATH to fetch from conda-forge")
      .hint("{}", kNoCondaHint);
}

}  // namespace envctl::clients
