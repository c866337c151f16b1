#include "build/git.hpp"

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/url.hpp"

namespace envctl::build {
namespace {

Outcome try_git(const Path& folder, const Strings& arguments) {
  Command command{.argv = {"git", "-c", "core.autocrlf=false", "-c", "core.symlinks=true"},
                  .variables = current_variables(),
                  .folder = folder};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  // Within a hook these name the user's own repository.
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"}) {
    command.variables->erase(name);
  }
  (*command.variables)["GIT_TERMINAL_PROMPT"] = "0";
  // A tree's hash must not depend on whether git-lfs is installed.
  (*command.variables)["GIT_LFS_SKIP_SMUDGE"] = "1";
  return run(command);
}

std::string git(const Path& folder, const Strings& arguments) {
  const Outcome outcome = try_git(folder, arguments);
  if (!outcome.ok()) {
    throw Error("`git {}` failed{}", arguments.front(), quote_tail(redact(outcome.err), 4));
  }
  return outcome.out;
}

// Servers may refuse a shallow fetch by commit, and none takes a shortened one.
std::string fetch_commit(const Path& folder, const std::string& wanted) {
  const auto resolve = [&](const std::string& name) {
    const Outcome found = try_git(folder, {"rev-parse", "--verify", "-q", name + "^{commit}"});
    return std::string(found.ok() ? trim(found.out) : "");
  };
  const Outcome shallow = try_git(folder, {"fetch", "-q", "--depth=1", "origin", wanted});
  if (shallow.ok()) return resolve("FETCH_HEAD");
  // Behind a firewall each attempt takes minutes.
  if (contains(shallow.err, "unable to access")) {
    throw Error("`git fetch` failed{}", quote_tail(redact(shallow.err), 4));
  }
  git(folder, {"fetch", "-q", "--tags", "origin", "+refs/heads/*:refs/remotes/origin/*"});
  for (const std::string& name : {wanted, "origin/" + wanted}) {
    if (std::string commit = resolve(name); !commit.empty()) return commit;
  }
  throw Error("it has no tag, branch or commit `{}`", wanted);
}

void add_submodules(const Path& top, const std::string& within, const Strings& skipped,
                    StringMap& commits) {
  const Path folder = top / within;
  if (!is_file(folder / ".gitmodules")) return;
  const std::string index = git(folder, {"ls-files", "-z", "--stage"});
  for (const std::string_view line : split(index, '\0')) {
    const auto [facts, name] = split_once(line, "\t");
    const std::string path = within + std::string(name);
    if (!facts.starts_with("160000 ") || glob_match_any(skipped, path)) continue;
    const Strings update{"submodule", "update", "-q", "--init", "--", std::string(name)};
    Strings shallow = update;
    shallow.insert(shallow.begin() + 2, "--depth=1");
    if (!try_git(folder, shallow).ok()) {
      remove_tree(top / path);
      const std::string own = git(folder, {"rev-parse", "--git-dir"});
      remove_tree(fs::absolute(std::string(trim(own)), folder) / "modules" / std::string(name));
      with_context(fmt::format("submodule `{}`", path), [&] { git(folder, update); });
    }
    commits[path] = split_words(facts).at(1);
    add_submodules(top, path + "/", skipped, commits);
  }
}

}  // namespace

Checkout check_out(const Record& record, const Path& folder) {
  const std::string wanted = !record.git().commit.empty()     ? record.git().commit
                             : !record.git().revision.empty() ? record.git().revision
                                                              : "HEAD";
  if (wanted.starts_with('-') || record.location().starts_with('-')) {
    throw Error("a URL or a revision cannot start with `-`");
  }
  make_folders(folder);
  git(folder, {"init", "-q"});
  git(folder, {"remote", "add", "origin", record.location()});
  Checkout checkout{fetch_commit(folder, wanted)};
  git(folder, {"checkout", "-q", checkout.commit});
  add_submodules(folder, "", record.recipe ? record.recipe->skip_submodules : Strings(),
                 checkout.submodules);
  return checkout;
}

std::set<std::string> ignored_by_git(const Path& folder) {
  std::set<std::string> paths;
  if (!fs::exists(folder / ".git") || !find_program("git")) return paths;
  // Only the repository's own rules count, so that everyone gets the same hash.
  const Outcome listed = try_git(folder, {"ls-files", "-z", "--others", "--ignored", "--directory",
                                          "--exclude-per-directory=.gitignore"});
  for (std::string_view path : split(listed.out, '\0')) {
    if (path.ends_with('/')) path.remove_suffix(1);
    paths.emplace(path);
  }
  return paths;
}

std::string latest_tag(const Path& folder) {
  if (!fs::exists(folder / ".git") || !find_program("git")) return "";
  return std::string(trim(try_git(folder, {"describe", "--tags", "--abbrev=0"}).out));
}

Strings days_of_code(const Path& folder) {
  constexpr int kMonths = 120;
  std::vector<int> days;
  const std::string log =
      find_program("git") ? try_git(folder, {"log", "--format=%at", "--", "*.py"}).out : "";
  for (const std::string_view line : split_lines(log))
    days.push_back(static_cast<int>(parse_number(line).value_or(0) / 86400));
  for (const std::string& name : days.empty() ? list_folder(folder) : Strings()) {
    if (name.ends_with(".py") && is_file(folder / name))
      days.push_back(static_cast<int>(fs::last_write_time(folder / name) / 86400));
  }
  if (days.empty()) return {};
  std::ranges::sort(days);
  Strings apart;
  int later = static_cast<int>(std::time(nullptr) / 86400);
  for (const int day : {days.back(), days[days.size() / 2], days.front()}) {
    if (later - day < (apart.empty() ? 7 : kMonths)) continue;
    apart.push_back(day_text(day));
    later = day;
  }
  return apart;
}

bool is_local_repository(std::string_view location) {
  return location.starts_with("file://") || location.starts_with('/');
}

void refuse_credentials(std::string_view location) {
  const auto [scheme, rest] = split_once(location, "://");
  const std::string_view authority = split_once(rest, "/").first;
  if (!contains(authority, "@")) return;
  if (scheme.ends_with("ssh") && !contains(split_once(authority, "@").first, ":")) return;
  throw Error("the URL `{}` contains credentials, which would be saved in the lock",
              redact(location))
      .hint("remove them, and give them to git with a credential helper or `url.….insteadOf`");
}

}  // namespace envctl::build
