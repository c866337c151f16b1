#include "sync/generations.hpp"

#include "base/hash.hpp"
#include "env/patches.hpp"
#include "env/receipt.hpp"
#include "sync/edits.hpp"
#include "sync/other_environments.hpp"

namespace envctl::sync {
namespace {

Path parent_note(const env::Generation& generation) {
  return generation.lock_file().parent_path() / "parent";
}

// For a prefix elsewhere, which several projects and environments could name.
Path project_note(const env::Generation& generation) {
  return generation.lock_file().parent_path() / "project";
}

std::string owner_digest(const Workspace& workspace) {
  const std::string& name = workspace.environment();
  return sha256(workspace.folder().native() + (name.empty() ? "" : '\0' + name));
}

// A free name beside the file, unless a copy with this text is there already.
Path place_of_copy(const Path& file, const std::string& text) {
  Path copy = file.native() + ".unapplied";
  for (int number = 2; fs::exists(fs::symlink_status(copy)); ++number) {
    if (is_file(copy) && read_file(copy) == text) break;
    copy = fmt::format("{}.unapplied.{}", file, number);
  }
  return copy;
}

Path keep_unapplied(const Path& file, const std::string& text) {
  Path copy = place_of_copy(file, text);
  replace_file(copy, text);
  return copy;
}

// What no generation has a copy of would otherwise be lost.
void save_unapplied(const Workspace& workspace, const Path& file,
                    const std::optional<std::string>& applied) {
  const auto text = read_file_if_exists(file);
  if (!text || text == applied) return;
  workspace.reporter().warn(
      fmt::format("`{}` had changes that were never applied; they are kept in `{}`",
                  file.filename(), keep_unapplied(file, *text)));
}

// Tasks and variables are the user's own work, and no part of what goes back.
std::string with_work_of(const Workspace& workspace, const std::string& now,
                         const std::string& text) {
  Project wanted;
  try {
    wanted = workspace.parse(now);
  } catch (const Error&) {
    return text;  // The broken file is saved as unapplied.
  }
  const Project old = workspace.parse(text);
  TomlEditor editor = editor_of(workspace, decode_text(text));
  for (const auto& [table, part] :
       {std::pair{"tasks", &Project::tasks}, {"variables", &Project::variables}}) {
    for (const auto& [name, value] : wanted.*part) {
      if (!(old.*part).contains(name) || (old.*part).at(name) != value)
        editor.set(table, name, toml_string(value));
    }
  }
  return editor.text() == decode_text(text) ? text : editor.text();
}

void restore_patches(const Workspace& workspace, const Project& project,
                     const env::Generation& to) {
  if (project.patches.empty()) return;
  const Lock lock = read_lock(to.lock_file());
  const StringMap inherited =
      workspace.environment().empty()
          ? StringMap()
          : workspace.of_environment("").parse(read_file(workspace.project_file())).patches;
  for (const auto& [name, file] : project.patches) {
    if (inherited.contains(name) && inherited.at(name) == file) continue;
    const Record* record = lock.supplier_of(name);
    if (record == nullptr || !lock.patches.contains(record->name) ||
        read_file_if_exists(workspace.resolve(file)) == lock.patches.at(record->name))
      continue;
    // Unlike a list of packages, it may be a day's work, and `gc` would take the last copy.
    const Path path = workspace.resolve(file);
    const std::string& text = lock.patches.at(record->name);
    if (const auto later = read_file_if_exists(path)) {
      workspace.reporter().warn(fmt::format("`{}` goes back too; what it had is kept in `{}`", file,
                                            keep_unapplied(path, *later)));
    }
    write_output(path, text);
    if (const Path copy = place_of_copy(path, text); is_file(copy)) try_remove(copy);
  }
}

// The other environments keep their parts of the project file.
void restore_project(const Workspace& workspace, const Transaction& transaction,
                     const env::Generation& from, const env::Generation& to) {
  const std::string earlier = read_file(to.project_file());
  const std::string now = read_file(workspace.project_file());
  const auto restored = [&](const std::string& copy) {
    return with_environment_from(copy, now, workspace.environment());
  };
  const auto applied = read_file_if_exists(from.project_file());
  save_unapplied(workspace, workspace.project_file(),
                 applied ? std::optional(restored(*applied)) : applied);
  save_unapplied(workspace, workspace.lock_file(), read_file_if_exists(from.lock_file()));
  const std::string merged = with_work_of(workspace, now, restored(earlier));
  // If the top level has changed since, the generation's copy must go on showing that.
  const bool serves =
      merged == earlier || workspace.parse(merged).is_same_environment(workspace.parse(earlier));
  if (serves && merged != earlier) workspace.write_project_copy(to.project_file(), merged);
  transaction.commit(to);
  restore_patches(workspace, workspace.parse(merged), to);
  if (!serves) write_output(workspace.project_file(), merged);
  if (merged != earlier) update_project_copies(workspace, merged);
}

}  // namespace

void record_project(const Workspace& workspace, const env::Generation& draft) {
  if (workspace.prefix() == workspace.default_prefix()) return;
  write_file(project_note(draft), owner_digest(workspace), 0444);
}

bool belongs_to_project(const Workspace& workspace, const env::Generation& generation) {
  return workspace.prefix() == workspace.default_prefix() ||
         read_file_if_exists(project_note(generation)) == owner_digest(workspace);
}

void record_parent(const env::Generation& draft, const env::Generation& parent) {
  write_file(parent_note(draft), parent.name + "\n", 0444);
}

std::optional<env::Generation> parent_of(const env::Prefix& prefix,
                                         const env::Generation& generation) {
  const std::string noted(trim(read_file_if_exists(parent_note(generation)).value_or("")));
  std::optional<env::Generation> older;
  for (env::Generation& each : prefix.generations()) {
    if (each.name == noted) return std::move(each);
    if (each.name == generation.name) break;
    older = std::move(each);
  }
  return older;
}

Rollback roll_back(const Workspace& workspace, const std::optional<std::string>& name) {
  const env::Prefix prefix(workspace.prefix());
  if (prefix.generations().empty()) prefix.live();
  const Transaction transaction(workspace);
  // With `current` lost, this is the way to name a live one again.
  const env::Generation from =
      name ? prefix.current().value_or(prefix.generation(*name)) : prefix.live();
  // A rollback that was killed after its switch has just been finished.
  if (const env::Generation newest = prefix.generations().back();
      !name && transaction.has_recovered() && newest.name != from.name)
    return {newest, from};
  const auto to = name ? prefix.generation(*name) : parent_of(prefix, from);
  if (!to) {
    throw Error("there is no generation before `{}`", from.name)
        .hint("`envctl generations` lists the existing ones");
  }
  if (!env::is_complete(to->root)) {
    throw Error("generation `{}` is missing files", to->name)
        .hint("repair it first with `envctl verify --repair --generation {}`", to->name);
  }
  if (is_file(workspace.project_file()) && belongs_to_project(workspace, *to)) {
    restore_project(workspace, transaction, from, *to);
  } else {
    prefix.switch_to(*to);
    workspace.reporter().note(fmt::format(
        "No project file was changed, since {} was made elsewhere or for another `--env`",
        to->name));
  }
  for (const std::string& key : from.name != to->name ? env::open_packages(from.root) : Strings()) {
    if (env::without_saved(from.root, env::edits_to(from.root, key)).empty()) continue;
    workspace.reporter().warn(
        fmt::format("{} has edits that are not saved; `{} {}` returns to them", key,
                    workspace.command("rollback"), from.name));
  }
  return {from, *to};
}

}  // namespace envctl::sync
