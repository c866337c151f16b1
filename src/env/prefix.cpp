#include "env/prefix.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "launch/names.hpp"
#include "launch/system.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

constexpr uint64_t kPrefixFormat = 1;
constexpr std::string_view kFormatLine = "envctl prefix ";
constexpr std::string_view kDraftStem = ".draft-";
constexpr std::string_view kPinnedFolder = "pinned";

Path below(const Path& folder, std::string_view name) {
  return folder / std::string(name);
}

std::optional<uint64_t> number_of(std::string_view name) {
  return name.starts_with('g') ? parse_number(name.substr(1)) : std::nullopt;
}

std::optional<Prefix::Clock::time_point> modified_at(const Path& path) {
  const auto facts = launch::sys::status(path.native());
  return facts ? std::optional(Prefix::Clock::from_time_t(facts->st_mtime)) : std::nullopt;
}

// Stands for the set of processes that this one can see.
std::string process_space() {
  return launch::digest(launch::sys::read_file("/proc/sys/kernel/random/boot_id").value_or("") +
                        launch::sys::read_link("/proc/self/ns/pid").value_or(""));
}

std::string draft_stem() {
  return fmt::format("{}{}-{}-", kDraftStem, process_space(), ::getpid());
}

// A draft is named .draft-SPACE-PID-RANDOM. One from another node is given a day.
bool is_abandoned(const Path& draft) {
  const std::string name = draft.filename().native();
  const auto parts = split(name, '-');
  const auto process = parts.size() == 4 ? parse_number(parts[2]) : std::nullopt;
  if (!process) return true;
  if (parts[1] == process_space()) {
    return ::kill(static_cast<pid_t>(*process), 0) != 0 && errno == ESRCH;
  }
  const auto modified = modified_at(draft);
  return modified && Prefix::Clock::now() - *modified > std::chrono::days(1);
}

// The program files of this node's processes. A launcher stays its process's program.
Strings running_programs() {
  Strings programs;
  for (const std::string& name : launch::sys::list_folder("/proc")) {
    if (!parse_number(name)) continue;
    if (auto program = launch::sys::read_link("/proc/" + name + "/exe")) {
      programs.push_back(std::move(*program));
    }
  }
  return programs;
}

// A stable launcher is made whole under another name, since someone may start it at any moment.
void copy_launcher(const Path& from, const Path& to) {
  if (::link(from.c_str(), to.c_str()) == 0 || errno == EEXIST) return;
  replace_file(to, read_file(from), 0555);
}

}  // namespace

Path Generation::lock_file() const {
  return below(below(root, launch::kOwnFolder), launch::kLockFile);
}

Path Generation::project_file() const {
  return below(below(root, launch::kOwnFolder), launch::kProjectFile);
}

Path Generation::python() const {
  return below(root, launch::kPythonLauncher);
}

Prefix::Prefix(const Path& root) : root_(absolute_path(root)) {
  const std::string text = read_file_if_exists(root_ / "format").value_or("");
  if (!text.starts_with(kFormatLine)) return;
  const auto format = parse_number(trim(std::string_view(text).substr(kFormatLine.size())));
  if (format && *format > kPrefixFormat) {
    throw Error("the environment `{}` has format {}, and this envctl reads up to {}", root_,
                *format, kPrefixFormat)
        .hint("use a newer envctl");
  }
}

std::optional<Generation> Prefix::current() const {
  const std::string name(
      trim(read_file_if_exists(below(root_, launch::kCurrentFile)).value_or("")));
  if (!launch::is_generation_name(name) || !is_folder(root_ / name)) return std::nullopt;
  return Generation{name, root_ / name};
}

Generation Prefix::live() const {
  if (auto generation = current()) return *generation;
  throw Error("there is no environment in `{}`", root_)
      .hint(
          "make it with `envctl create`, or name another with `--prefix`; for a venv or a conda "
          "environment, use `envctl check --python`");
}

Generation Prefix::generation(const std::string& name) const {
  if (number_of(name) && is_folder(root_ / name)) return {name, root_ / name};
  Strings names;
  for (const Generation& each : generations()) names.push_back(each.name);
  if (names.empty()) live();
  throw Error("the environment `{}` has no generation `{}`", root_, name)
      .hint("choose one of: {}", fmt::join(names, ", "));
}

std::vector<Generation> Prefix::generations() const {
  std::vector<Generation> found;
  for (const std::string& name : list_folder(root_)) {
    if (number_of(name)) found.push_back({name, root_ / name});
  }
  std::ranges::sort(found, {}, [](const Generation& each) { return *number_of(each.name); });
  return found;
}

void Prefix::initialize() const {
  if (read_file_if_exists(root_ / "format").value_or("").starts_with(kFormatLine)) return;
  const auto is_visible = [](const std::string& name) {
    return !name.starts_with('.') && !name.starts_with("envctl.") && name != "format";
  };
  // A purge may have taken the format file alone.
  if (generations().empty() && std::ranges::any_of(list_folder(root_), is_visible)) {
    throw Error("`{}` holds files, and is not an environment", root_)
        .hint("give `--prefix` a new or empty folder");
  }
  make_folders(root_);
  if (root_.filename().native() == launch::kDefaultPrefix)
    replace_file(root_ / ".gitignore", "*\n");
  replace_file(root_ / "format", fmt::format("{}{}\n", kFormatLine, kPrefixFormat));
}

void Prefix::clear_abandoned_drafts() const {
  for (const std::string& name : list_folder(root_)) {
    if (name.starts_with(kDraftStem) && is_abandoned(root_ / name)) remove_tree(root_ / name);
  }
}

TempFolder Prefix::draft() const {
  initialize();
  clear_abandoned_drafts();
  return TempFolder(root_, draft_stem());
}

Generation Prefix::publish(TempFolder draft) const {
  const std::vector<Generation> older = generations();
  for (uint64_t number = older.empty() ? 1 : *number_of(older.back().name) + 1;; ++number) {
    const std::string name = fmt::format("g{}", number);
    if (::rename(draft.path().c_str(), (root_ / name).c_str()) == 0) {
      draft.keep();
      return {name, root_ / name};
    }
    if (errno != ENOTEMPTY && errno != EEXIST) throw os_error("put in place", root_ / name);
  }
}

void Prefix::add_launchers(const Generation& generation) const {
  make_folders(root_ / "bin");
  const Strings present = list_folder(root_ / "bin");
  for (const std::string& name : list_folder(generation.root / "bin")) {
    if (std::ranges::binary_search(present, name)) continue;
    const Path program = generation.root / "bin" / name;
    if (!is_file(program) || ::access(program.c_str(), X_OK) != 0) continue;
    copy_launcher(below(generation.root, launch::kRunLauncher), root_ / "bin" / name);
  }
}

void Prefix::switch_to(const Generation& generation) const {
  // Whatever can fail for want of room comes before the rename.
  add_launchers(generation);
  const Path retired = below(root_, launch::kRetiredFolder);
  if (const auto old = current()) write_file(retired / old->name, "");
  replace_file(below(root_, launch::kCurrentFile), generation.name + "\n");
  remove_tree(retired / generation.name);
  refresh_launchers();
}

void Prefix::refresh_launchers() const {
  const Generation generation = live();
  add_launchers(generation);
  const Strings wanted = list_folder(generation.root / "bin");
  for (const std::string& name : list_folder(root_ / "bin")) {
    if (!std::ranges::binary_search(wanted, name)) remove_tree(root_ / "bin" / name);
  }
}

void Prefix::pin(const Generation& generation, bool pinned) const {
  const Path mark = below(root_, kPinnedFolder) / generation.name;
  if (pinned) {
    write_file(mark, "");
  } else {
    remove_tree(mark);
  }
}

bool Prefix::is_pinned(const Generation& generation) const {
  return is_file(below(root_, kPinnedFolder) / generation.name);
}

std::optional<Prefix::Clock::time_point> Prefix::retired_at(const Generation& generation) const {
  const auto live_one = current();
  if (live_one && live_one->name == generation.name) return std::nullopt;
  if (const auto time = modified_at(below(root_, launch::kRetiredFolder) / generation.name)) {
    return time;
  }
  // It never went live, or the mark is lost; it was not in use after the latest switch.
  return modified_at(below(root_, launch::kCurrentFile)).value_or(Clock::now());
}

std::vector<Generation> Prefix::expired(Clock::duration keep) const {
  std::vector<Generation> old = generations();
  if (!old.empty()) old.pop_back();
  std::erase_if(old, [&](const Generation& each) {
    const auto retired = retired_at(each);
    return !retired || Clock::now() - *retired < keep || is_pinned(each);
  });
  if (old.empty()) return old;
  const Strings programs = running_programs();
  std::erase_if(old, [&](const Generation& each) {
    const Path real = fs::canonical(each.root);
    return std::ranges::any_of(programs, [&](const std::string& program) {
      return launch::is_under(program, real.native());
    });
  });
  return old;
}

void Prefix::remove(const Generation& generation) const {
  if (!retired_at(generation)) {
    throw Error("generation `{}` is live", generation.name).hint("switch to another one first");
  }
  const Path doomed = root_ / (draft_stem() + random_name());
  rename_path(generation.root, doomed);
  remove_tree(below(root_, launch::kRetiredFolder) / generation.name);
  pin(generation, false);
  remove_tree(doomed);
}

}  // namespace envctl::env
