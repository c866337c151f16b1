#pragma once

// Where one package is built: a temporary generation, a folder to work in, and clean variables.

#include <stop_token>

#include "base/work_folder.hpp"
#include "build/context.hpp"
#include "build/job_server.hpp"
#include "build/object_cache.hpp"
#include "env/materialize.hpp"
#include "sandbox/sandbox.hpp"

namespace envctl::build {

/// What all builds of one run share.
struct SharedState {
  const Context& context;
  JobServer& jobs;
  /// ccache, or empty.
  Path compiler_cache;
  /// Ends the running step, after another build has failed.
  std::stop_token stop;
};

class BuildEnvironment {
 public:
  /// Installs `packages` for the build of `record`, and starts its log afresh.
  BuildEnvironment(const Lock& lock, const Record& record, std::span<const env::Package> packages,
                   const ObjectCache& cache, const SharedState& shared);

  /// Empty at first, but for `own_folder`.
  const Path& folder() const { return work_.path(); }
  /// envctl's files for this build: HOME, TMPDIR, the wheels that it makes.
  Path own_folder() const { return folder() / ".envctl"; }
  /// Where the source is to be built.
  const Path& source() const { return source_; }
  const Path& generation() const { return generation_; }
  /// The generation as its programs name it, which differs if its path has spaces.
  const std::string& prefix() const { return values_.at("prefix"); }
  /// Site-packages, relative to a generation.
  const std::string& site() const { return site_; }
  const Path& log() const { return log_; }
  /// Whether it is told to compile kernels for the target's GPUs.
  bool wants_kernels() const { return variables_.contains("ENVCTL_JOB_GPUS"); }

  /// The text with its placeholders filled in.
  std::string fill(std::string_view text) const;

  /// The path of one of envctl's Python files, as the generation can run it.
  std::string script(std::string_view name) const;

  /// Lets the build read a folder of the store.
  void allow_reading(const Path& folder) { sandbox_.readable.push_back(folder); }

  /// Runs one step in a folder of the source, with no GPU and no network. `title` names it in the
  /// error. All code that comes with a source starts here or in `try_run`.
  void run(std::string_view title, const Strings& argv, const std::string& within,
           const StringMap& variables = {}) const;
  /// The same, with the output collected rather than logged.
  Outcome try_run(const Strings& argv, const std::string& within, const StringMap& variables) const;

  /// The real compiler behind each wrapper that the build was given.
  const StringMap& wrapped_compilers() const { return wrapped_; }

  /// Adds files to the total that the user is shown.
  void announce(uint64_t files) const { shared_.jobs.plan(package_, random_name(), files); }

  /// A command that starts one of the generation's programs, outside the sandbox.
  Command command(const Strings& argv) const;

 private:
  Command step_command(const Strings& argv, const std::string& within,
                       const StringMap& variables) const;
  void enter_generation(const Lock& lock);
  void describe_target(const Lock& lock, bool wants_cuda);
  void wrap_compilers(const ObjectCache& cache, uint64_t job_memory);
  std::string write_wrapper(const std::string& name, const std::string& compiler) const;

  const SharedState& shared_;
  std::string package_;
  WorkFolder work_;
  Path source_;
  Path generation_;
  Path log_;
  std::string site_;
  Variables variables_;
  StringMap values_;
  StringMap wrapped_;
  sandbox::Sandbox sandbox_;
};

}  // namespace envctl::build
