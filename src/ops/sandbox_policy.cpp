#include "ops/sandbox_policy.hpp"

#include <unistd.h>

#include "launch/config.hpp"
#include "launch/names.hpp"
#include "launch/node.hpp"
#include "manifest/import_facts.hpp"
#include "project/lock.hpp"
#include "store/location.hpp"
#include "store/maintenance.hpp"

namespace envctl::ops {
namespace {

// What the program compiles must not be loaded later, outside the sandbox.
void use_private_caches(sandbox::Sandbox& sandbox, const Path& generation) {
  for (const launch::Setting& setting : launch::read_config(generation.native()).config.settings) {
    if (setting.value.starts_with("{cache}")) ::unsetenv(setting.name.c_str());
  }
  const Path shared = launch::scratch_folder(launch::Environment(environ));
  ::setenv(std::string(launch::kSandboxVariable).c_str(), "1", 1);
  const Path own = launch::scratch_folder(launch::Environment(environ));
  if (!own.empty()) sandbox.writable.push_back(own);
  // A later run may have no TMPDIR.
  if (const Path usual = launch::scratch_folder(launch::Environment());
      !usual.empty() && !is_within(own, usual))
    sandbox.sealed.push_back(usual);
  if (!shared.empty() && shared != own) sandbox.sealed.push_back(shared);
}

// With `--prefix .`, the environment shares its folder with the project.
void add_environment(std::vector<Path>& paths, const Path& root) {
  if (!is_file(root / std::string(launch::kProjectFile)) && !sandbox::holds_home(root)) {
    paths.push_back(root);
    return;
  }
  for (const env::Generation& each : env::Prefix(root).generations()) paths.push_back(each.root);
  for (const char* name : {"bin", "current", "format", "lib/site-packages"})
    paths.push_back(root / name);
}

void seal_if_environment(sandbox::Sandbox& sandbox, const Path& folder) {
  if (env::Prefix(folder).exists()) add_environment(sandbox.sealed, folder);
}

// No record leads to a store that is no longer named, or to an environment that was moved or copied
// with its hard links. Those at the top of a writable folder are found all the same.
void seal_neighbours(sandbox::Sandbox& sandbox) {
  for (const Path& folder : sandbox.writable) {
    boost::system::error_code closed;
    for (fs::directory_iterator each(folder, closed), end; !closed && each != end;
         each.increment(closed)) {
      const Path& path = each->path();
      try {
        if (::access(path.c_str(), W_OK) != 0 || fs::is_symlink(path)) continue;
        for (const char* name : store::kStoreVersions) {
          if (is_folder(path / name / "entries")) sandbox.sealed.push_back(path / name);
        }
        for (const Path& root : {path, path / std::string(launch::kDefaultPrefix)}) {
          if (is_file(root / std::string(launch::kCurrentFile))) seal_if_environment(sandbox, root);
        }
      } catch (const std::exception&) {
        continue;  // It has just been removed, or is closed to us and so to the program.
      }
    }
  }
}

// Every environment of a store shares its files by hard link, so one that is writable opens them
// all.
void seal_stores(sandbox::Sandbox& sandbox) {
  const auto is_in_reach = [&](const Path& path) {
    return std::ranges::any_of(sandbox.writable, [&](const Path& each) {
      return is_within(fs::weakly_canonical(path), fs::weakly_canonical(each));
    });
  };
  for (const Path& store : store::possible_stores()) {
    try {
      // Or the program could plant one, for a later command to use.
      if (is_in_reach(store)) store::make_protected_folders(store);
      if (is_folder(store)) sandbox.sealed.push_back(store);
      for (const Path& user : store::users_of(store)) {
        if (is_folder(user)) seal_if_environment(sandbox, user.parent_path());
      }
    } catch (const std::exception&) {
      continue;  // What is closed to us is closed to the program.
    }
  }
}

// These name commands that run later, outside. A project may hold other checkouts and projects.
void seal_commands(sandbox::Sandbox& sandbox, const Path& folder, int depth) {
  constexpr size_t kLargestSourceFolder = 300;
  if (::access(folder.c_str(), R_OK | X_OK) != 0) return;
  const Strings names = list_folder(folder);
  for (const std::string& name : names) {
    const Path path = folder / name;
    if (glob_match_any(Strings{".git", ".githooks", ".husky", ".pre-commit-config.yaml",
                               "envctl.toml", "envctl*.lock"},
                       name)) {
      sandbox.sealed.push_back(path);
    } else if (depth > 0 && names.size() < kLargestSourceFolder && !name.starts_with('.') &&
               fs::is_directory(fs::symlink_status(path))) {
      seal_commands(sandbox, path, depth - 1);
    }
  }
}

void drop_links_into_home(sandbox::Sandbox& sandbox, const Lock& lock, Reporter& reporter) {
  const std::vector<Path> writable = sandbox.writable;
  const auto is_refused = [&](const Path& path) {
    // A venv's `python` is always a link, and opens only that one program.
    if (path == lock.base || !sandbox::links_into_home(path, writable)) return false;
    reporter.warn(
        fmt::format("`{}` is a link into your home directory, so the sandbox cannot use it; "
                    "name it with `--read` or `--write` if you made it",
                    path));
    return true;
  };
  std::erase_if(sandbox.readable, is_refused);
  std::erase_if(sandbox.writable, is_refused);
}

}  // namespace

void move_closed_home_folders(const sandbox::Sandbox& sandbox) {
  const Path own = launch::scratch_folder(launch::Environment(environ));
  for (const auto& [name, usual] : own.empty() ? StringMap() : import_facts().home) {
    const auto opens_it = [&](const Path& each) {
      return is_within(expand_home("~/" + usual), each);
    };
    if (std::ranges::none_of(sandbox.writable, opens_it) &&
        std::ranges::none_of(sandbox.read_only, opens_it))
      ::setenv(name.c_str(), (own / usual).c_str(), 0);
  }
}

sandbox::Sandbox default_sandbox(const env::Generation& generation, const Path& project,
                                 Reporter& reporter) {
  if (sandbox::holds_home(project)) {
    reporter.warn(fmt::format(
        "`{}` contains your home directory, so the sandbox cannot use it; name what it needs "
        "with `--read` and `--write`",
        project));
  }
  const Lock lock = read_lock(generation.lock_file());
  sandbox::Sandbox sandbox{.readable = sandbox::foundations_of(lock, project),
                           .writable = {project, "/tmp"},
                           .sealed = sandbox::installations_of(lock)};
  for (const char* name : {"TMPDIR", "SLURM_TMPDIR"}) {
    if (const auto folder = variable(name)) sandbox.writable.push_back(absolute_path(*folder));
  }
  use_private_caches(sandbox, generation.root);
  seal_commands(sandbox, project, 2);
  std::erase_if(sandbox.writable, sandbox::holds_home);
  // A project's own installation is sealed; the system's needs no mount.
  std::erase_if(sandbox.sealed, [](const Path& each) {
    return ::access(each.c_str(), W_OK) != 0 || each == "/usr";
  });
  drop_links_into_home(sandbox, lock, reporter);

  add_environment(sandbox.readable, generation.root.parent_path());
  add_environment(sandbox.sealed, generation.root.parent_path());
  add_environment(sandbox.sealed, project / std::string(launch::kDefaultPrefix));
  seal_stores(sandbox);
  seal_neighbours(sandbox);
  return sandbox;
}

}  // namespace envctl::ops
