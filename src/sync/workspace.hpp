#pragma once

#include <optional>

#include "base/reporter.hpp"
#include "fetch/options.hpp"
#include "manifest/manifest.hpp"
#include "project/lock.hpp"
#include "project/project.hpp"
#include "store/store.hpp"

namespace envctl::sync {

/// A project's folder and one of its environments, and how one command may go about changing them.
/// It never changes. Its copies share the store and the manifests, which are opened at first use.
class Workspace {
 public:
  struct Options {
    bool offline = false;
    bool bytecode = true;
    /// Take only the bytecode that the store has.
    bool compiles_nothing = false;
    /// Import what was asked for before a generation goes live.
    bool trial = true;
    /// Install what cannot be made to work.
    bool allow_broken = false;
    /// Give up those of a list's pins, hashes and channels that cannot be met.
    bool loosen = false;
    /// Fail rather than change the lock, or install another file than it names.
    bool locked = false;
    /// A shell command that must work in the trial.
    std::string command;
    /// If set, builds run in a job that `srun` starts with these options.
    std::optional<std::string> srun;
  };

  /// Both paths are absolute; an empty `prefix` is the default one. `environment` is an
  /// `environment_name`.
  Workspace(const Path& folder, std::string environment, Path prefix, Options options,
            Reporter& reporter);

  /// For any environment of the same project, in its default prefix.
  Workspace of_environment(std::string environment) const;
  /// One that fetches from the project's indexes.
  Workspace for_project(const Project& project) const;
  /// The same for a lock's, unless it has some. The project file adds their credentials.
  Workspace for_lock(const Lock& lock) const;
  /// One that uses these URLs, which have credentials, for the indexes of the same addresses.
  Workspace with_logins(Strings urls) const;
  Workspace with_reporter(Reporter& reporter) const;

  const Path& folder() const { return fetch_.project; }
  const std::string& environment() const { return environment_; }
  const Path& prefix() const { return prefix_; }
  Path default_prefix() const;
  Path project_file() const { return folder() / "envctl.toml"; }
  Path lock_file() const;
  /// This environment, as a text of the project file has it.
  Project parse(const std::string& text) const;
  /// Replaces a generation's copy of the project file, which no more users may read than the file.
  void write_project_copy(const Path& copy, const std::string& text) const;
  /// "envctl create", with `--env` if it needs that.
  std::string command(std::string_view verb) const;
  /// A path of the project file as an absolute one.
  Path resolve(const std::string& path) const { return fetch_.resolve(path); }
  /// A path from the command line as the project file should hold it: relative where that lets the
  /// project move or be shared.
  std::string portable_path(const std::string& typed) const;

  const fetch::Options& fetch_options() const { return fetch_; }
  // Those of `for_project`.
  const Hashes& hashes() const { return hashes_; }
  const std::vector<Path>& programs() const { return programs_; }
  const Options& options() const { return options_; }
  Reporter& reporter() const { return *reporter_; }
  /// Opened at first use, so that a dry run or a create with nothing to do never touches it.
  const store::Store& store() const;
  /// A folder in the store that lasts as long as this command.
  const Path& scratch() const;
  /// The built-in manifest and the project's own.
  const Manifest& manifest_of(const Project& project, Arch arch) const;
  /// That of the project that a lock was made for, as far as its folders are still there.
  const Manifest& manifest_of(const Lock& lock) const;

 private:
  struct Services;

  Workspace with_indexes(Indexes indexes, const Strings& manifests) const;
  const Manifest& manifest_in(const Strings& folders, Arch arch, bool may_be_gone) const;

  std::string environment_;
  Path prefix_;
  fetch::Options fetch_;
  Strings logins_;
  Hashes hashes_;
  std::vector<Path> programs_;
  Options options_;
  Reporter* reporter_;
  std::shared_ptr<Services> services_;
};

}  // namespace envctl::sync
