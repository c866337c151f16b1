#include "env/prefix.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "env/habits.hpp"
#include "launch/names.hpp"
#include "launch/project.hpp"
#include "launch/system.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

constexpr uint64_t kPrefixFormat = 1;
constexpr std::string_view kFormatLine = "envctl prefix ";
constexpr std::string_view kDraftStem = ".draft-";
constexpr std::string_view kIgnoreAll = "*\n";
constexpr std::string_view kPinnedFolder = "pinned";

Path below(const Path& folder, std::string_view name) {
  return folder / std::string(name);
}

std::optional<uint64_t> number_of(std::string_view name) {
  const bool is_ours = name.starts_with('g') && !name.starts_with("g0");
  return is_ours ? parse_number(name.substr(1)) : std::nullopt;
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
bool is_abandoned_draft(const Path& draft) {
  const std::string name = draft.filename().native();
  const auto parts = split(name, '-');
  const auto process = parts.size() == 4 ? parse_number(parts[2]) : std::nullopt;
  if (!name.starts_with(kDraftStem) || !process || !is_hex(parts[1], 16) || !is_hex(parts[3], 16)) {
    return false;
  }
  if (parts[1] == process_space()) {
    return ::kill(static_cast<pid_t>(*process), 0) != 0 && errno == ESRCH;
  }
  const auto modified = modified_at(draft);
  return modified && Prefix::Clock::now() - *modified > std::chrono::days(1);
}

void make_shared_folder(const Path& folder) {
  if (is_folder(folder)) return;
  make_folders(folder);
  share_like_parent(folder);
}

// Marks are empty files.
void set_mark(const Path& mark) {
  make_shared_folder(mark.parent_path());
  write_file(mark, "");
}

void clear_mark(const Path& mark) {
  const auto facts = launch::sys::status(mark.native(), false);
  if (facts && S_ISREG(facts->st_mode) && facts->st_size == 0) remove_tree(mark);
}

bool is_launcher(const Path& file) {
  // Every release's launcher has had this message, and no other program has.
  constexpr std::string_view kSignature = "` is no program of its environment";
  const auto facts = launch::sys::status(file.native(), false);
  if (!facts || !S_ISREG(facts->st_mode) || ::access(file.c_str(), R_OK) != 0) return false;
  const MappedFile content(file);
  return content.bytes().starts_with("\177ELF") && content.bytes().size() < (1 << 20) &&
         contains(content.bytes(), kSignature);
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
  if (!has_format()) return;
  const std::string text = read_file(root_ / "format");
  const auto format = parse_number(trim(std::string_view(text).substr(kFormatLine.size())));
  if (format && *format > kPrefixFormat) {
    throw Error("the environment `{}` has format {}, and this envctl reads up to {}", root_,
                *format, kPrefixFormat)
        .hint("use a newer envctl");
  }
}

bool Prefix::has_format() const {
  return is_file(root_ / "format") && MappedFile(root_ / "format").bytes().starts_with(kFormatLine);
}

// A purge may take any of a generation's files, or all of them and the prefix's too.
bool Prefix::is_generation(const std::string& name) const {
  const Path own = below(root_ / name, launch::kOwnFolder);
  if (!number_of(name) || !is_folder(own) || fs::is_symlink(root_ / name)) return false;
  return !hidden_folder().empty() || has_format() ||
         is_file(below(root_ / name, launch::kConfigFile)) ||
         is_file(root_ / name / launch::kFoldersFile);
}

bool Prefix::exists() const {
  return has_format() || !generations().empty();
}

void Prefix::require_usable() const {
  require_programs_allowed(root_, "put the environment on another file system with `--prefix DIR`");
  const auto is_in_the_way = [&](const std::string& name) {
    return !name.starts_with('.') && !name.starts_with("envctl.") &&
           !(name == launch::kNamedPrefixes && root_ == hidden_folder());
  };
  if (exists() || fs::is_symlink(root_ / launch::kElsewhereLink) ||
      std::ranges::none_of(list_folder(root_), is_in_the_way))
    return;
  throw Error("`{}` is not empty, and is not an environment", root_)
      .hint("give `--prefix` a new or empty directory");
}

void Prefix::remove_unused(bool with_folder) const {
  for (const Generation& each : generations()) try_remove(each.root);
  for (const std::string& name : list_folder(root_ / "bin")) {
    if (is_launcher(root_ / "bin" / name)) try_remove(root_ / "bin" / name);
  }
  remove_venv_files(root_);
  ::rmdir((root_ / "bin").c_str());
  if (has_format()) try_remove(root_ / "format");
  if (!with_folder) return;
  ::rmdir(root_.c_str());
  const Path hidden = hidden_folder();
  if (hidden.empty()) return;
  ::rmdir(below(hidden, launch::kNamedPrefixes).c_str());
  if (list_folder(hidden) == Strings{".gitignore"} &&
      read_file(hidden / ".gitignore") == kIgnoreAll)
    try_remove(hidden / ".gitignore");
  ::rmdir(hidden.c_str());
}

Path Prefix::hidden_folder() const {
  return std::string(launch::hidden_folder_of(root_.native()));
}

std::optional<Generation> Prefix::current() const {
  if (!is_file(below(root_, launch::kCurrentFile))) return std::nullopt;
  const std::string name(
      trim(read_file_if_exists(below(root_, launch::kCurrentFile)).value_or("")));
  if (!is_generation(name)) return std::nullopt;
  return Generation{name, root_ / name};
}

Generation Prefix::live() const {
  if (auto generation = current()) return *generation;
  Error error("there is no environment in `{}`", root_);
  if (const Path hidden = hidden_folder(); !hidden.empty() && hidden != root_)
    throw std::move(error).hint("make it with `envctl create --env {}`", root_.filename());
  throw std::move(error).hint(
      "make it with `envctl create`, or name another with `--env` or `--prefix`; for a venv or a "
      "conda "
      "environment, use `envctl check --python`");
}

Generation Prefix::generation(const std::string& name) const {
  if (is_generation(name)) return {name, root_ / name};
  Strings names;
  for (const Generation& each : generations()) names.push_back(each.name);
  if (names.empty()) live();
  throw Error("the environment `{}` has no generation `{}`", root_, name)
      .hint("choose one of: {}", fmt::join(names, ", "));
}

std::vector<Generation> Prefix::generations() const {
  std::vector<Generation> found;
  for (const std::string& name : list_folder(root_)) {
    if (is_generation(name)) found.push_back({name, root_ / name});
  }
  std::ranges::sort(found, {}, [](const Generation& each) { return *number_of(each.name); });
  return found;
}

void Prefix::initialize() const {
  if (has_format()) return;
  require_usable();
  if (const Path hidden = hidden_folder(); !hidden.empty()) {
    make_shared_folder(hidden);
    if (!fs::exists(hidden / ".gitignore")) replace_file(hidden / ".gitignore", kIgnoreAll);
    if (hidden != root_) make_shared_folder(root_.parent_path());
  }
  make_shared_folder(root_);
  // A purge may have taken the format file alone.
  if (fs::exists(fs::symlink_status(root_ / "format"))) move_aside(root_ / "format", "saved");
  replace_file(root_ / "format", fmt::format("{}{}\n", kFormatLine, kPrefixFormat));
}

void Prefix::clear_abandoned_drafts() const {
  for (const std::string& name : list_folder(root_)) {
    if (is_abandoned_draft(root_ / name)) try_remove(root_ / name);
  }
}

TempFolder Prefix::draft() const {
  initialize();
  clear_abandoned_drafts();
  return TempFolder(root_, draft_stem());
}

void Prefix::flush() const {
  if (::syncfs(open_file(root_, O_RDONLY | O_DIRECTORY).get()) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    throw os_error("write", root_);
}

Generation Prefix::publish(TempFolder draft) const {
  flush();
  const std::vector<Generation> older = generations();
  for (uint64_t number = older.empty() ? 1 : *number_of(older.back().name) + 1;; ++number) {
    const std::string name = fmt::format("g{}", number);
    if (fs::exists(fs::symlink_status(root_ / name))) continue;
    if (::rename(draft.path().c_str(), (root_ / name).c_str()) == 0) {
      draft.keep();
      return {name, root_ / name};
    }
    if (errno != ENOTEMPTY && errno != EEXIST) throw os_error("move into place", root_ / name);
  }
}

void Prefix::add_launchers(const Generation& generation) const {
  make_shared_folder(root_ / "bin");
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
  if (const auto old = current()) set_mark(retired / old->name);
  replace_file(below(root_, launch::kCurrentFile), generation.name + "\n");
  share_like_parent(below(root_, launch::kCurrentFile));
  clear_mark(retired / generation.name);
  refresh_launchers();
}

void Prefix::refresh_launchers() const {
  const Generation generation = live();
  add_launchers(generation);
  const Strings wanted = list_folder(generation.root / "bin");
  for (const std::string& name : list_folder(root_ / "bin")) {
    const Path file = root_ / "bin" / name;
    if (!std::ranges::binary_search(wanted, name) && is_launcher(file)) try_remove(file);
  }
  add_venv_files(root_, generation);
}

void Prefix::drop_launchers_of(const Generation& generation) const {
  for (const std::string& name : list_folder(root_ / "bin")) {
    const Path file = root_ / "bin" / name;
    boost::system::error_code absent;
    if (!fs::is_symlink(file) &&
        fs::equivalent(file, below(generation.root, launch::kRunLauncher), absent)) {
      remove_tree(file);
    }
  }
}

void Prefix::pin(const Generation& generation, bool pinned) const {
  const Path mark = below(root_, kPinnedFolder) / generation.name;
  pinned ? set_mark(mark) : clear_mark(mark);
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
  return old;
}

void Prefix::remove(const Generation& generation) const {
  if (!retired_at(generation)) {
    throw Error("generation `{}` is live", generation.name).hint("switch to another one first");
  }
  const Path doomed = root_ / (draft_stem() + random_name());
  rename_path(generation.root, doomed);
  clear_mark(below(root_, launch::kRetiredFolder) / generation.name);
  pin(generation, false);
  // What NFS or a colleague keeps from us is left as a draft, for a later `gc`.
  try_remove(doomed);
}

}  // namespace envctl::env
