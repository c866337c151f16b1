#include "ops/patch.hpp"

#include "base/diff.hpp"
#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "env/patches.hpp"
#include "ops/why.hpp"
#include "sync/assemble.hpp"

namespace envctl {

std::span<const EmbeddedFile> diff_scripts();

namespace ops {
namespace {

std::string site_of(const Lock& lock) {
  return fmt::format("lib/python{}/site-packages", lock.interpreter().python.leading(2));
}

const Record& patchable(const Lock& lock, const std::string& name) {
  const Record& record = locked_package(lock, name);
  if (record.is_editable())
    throw Error("{} is editable", record.name).hint("edit it in `{}`", record.location());
  if (record.source() == Source::base)
    throw Error("{} is part of the base, which envctl does not change", record.name)
        .hint("add another release of it, or make the environment without `--base`");
  if (record.distributions().empty() || record.build_only)
    throw Error("{} is not an installed Python package", record.name)
        .hint("name one of `envctl list`");
  return record;
}

// Against the package as it was published, so that it includes an earlier patch.
std::string diff_of(const sync::Workspace& workspace, const env::Generation& live, const Lock& lock,
                    const Record& record) {
  const std::string site = site_of(lock);
  std::set<std::string> paths;
  for (const std::string& path : env::edits_to(live.root, record.key()))
    paths.insert(path.substr(site.size() + 1));
  if (lock.patches.contains(record.name)) {
    for (const FileDiff& each : parse_diff(lock.patches.at(record.name))) paths.insert(each.path);
  }
  const TempFolder published = workspace.store().scratch();
  sync::materialize_part(workspace, lock, {record.key()}, published.path());
  Command command{.argv = {env::Generation{"", published.path()}.python().native(), "-ISc",
                           std::string(diff_scripts().front().bytes()),
                           (published.path() / site).native(), (live.root / site).native()}};
  for (const std::string& path : paths) command.input += path + '\0';
  const Outcome outcome = run(command);
  if (outcome.ok()) return outcome.out;
  throw Error("cannot save the edits to {}: {}", record.name, trim(outcome.err))
      .hint("take that file out of the package; a patch holds only text");
}

// The one that the project names; but a named environment leaves the top level's as it is.
std::string patch_file_for(const sync::Workspace& workspace, const std::string& name) {
  const std::string text = read_file(workspace.project_file());
  std::string own = workspace.parse(text).patches[name];
  const bool is_inherited = !workspace.environment().empty() &&
                            own == workspace.of_environment("").parse(text).patches[name];
  if (!own.empty() && !is_inherited && is_contained(Path(own).lexically_normal().native()))
    return own;
  return (Path("patches") / workspace.environment() / (name + ".patch")).native();
}

}  // namespace

Path open_for_edits(const sync::Workspace& workspace, const Strings& names) {
  const env::Prefix prefix(workspace.prefix());
  for (const std::string& name : names) patchable(read_lock(prefix.live().lock_file()), name);
  // Jobs that wait for the live generation, and `rollback`, keep the package as it is.
  if (env::open_packages(prefix.live().root).empty()) sync::carry_out(workspace, {.renews = true});
  const env::Generation live = prefix.live();
  const Lock lock = read_lock(live.lock_file());
  for (const std::string& name : names)
    env::open_package(live.root, site_of(lock), patchable(lock, name).key());
  return live.root / site_of(lock);
}

sync::Result save_patches(const sync::Workspace& workspace, const Strings& names) {
  const env::Generation live = env::Prefix(workspace.prefix()).live();
  const Lock lock = read_lock(live.lock_file());
  const Strings open = env::open_packages(live.root);
  sync::Job job{.renews = true};
  for (const std::string& typed : names) {
    if (!contains(open, patchable(lock, typed).key()))
      throw Error("{} is not open for edits", typed)
          .hint("run `{} {}` first", workspace.command("patch"), typed);
  }
  // The others' edits would not be in the next generation.
  for (const std::string& key : open) {
    const Record& record = *lock.provider_of(key);
    job.closes.push_back(key);
    const std::string state = env::state_of(live.root, env::edits_to(live.root, key));
    if (state.empty()) continue;
    const std::string name = record.distributions().front().name;
    const std::string file = patch_file_for(workspace, name);
    const std::string diff = diff_of(workspace, live, lock, record);
    job.settings.patches[name] = diff.empty() ? "" : file;
    if (diff.empty()) continue;
    const auto old = read_file_if_exists(workspace.resolve(file));
    if (old && old != diff &&
        (!lock.patches.contains(record.name) || old != lock.patches.at(record.name)))
      workspace.reporter().warn(fmt::format("`{}` had other changes; they are kept in `{}`", file,
                                            move_aside(workspace.resolve(file), "unapplied")));
    make_folders(workspace.resolve(file).parent_path());
    write_output(workspace.resolve(file), diff);
    env::note_saved(live.root, state);
    workspace.reporter().note("Wrote " + file);
  }
  if (job.settings.patches.empty())
    throw Error("nothing was edited in `{}`", live.root / site_of(lock))
        .hint("edit the files there");
  return sync::carry_out(workspace, job);
}

sync::Result drop_patches(const sync::Workspace& workspace, const Strings& names) {
  const Project project = workspace.parse(read_file(workspace.project_file()));
  const auto live = env::Prefix(workspace.prefix()).current();
  const Lock lock = live ? read_lock(live->lock_file()) : Lock();
  sync::Job job{.renews = true};
  for (const std::string& typed : names) {
    const std::string name = normalize_name(typed);
    const Record* record = lock.supplier_of(name);
    if (record != nullptr && contains(env::open_packages(live->root), record->key())) {
      job.closes.push_back(record->key());
    } else if (!project.patches.contains(name)) {
      throw Error("{} has neither a patch nor edits", name)
          .hint("`envctl list` marks those that have");
    }
    job.settings.patches[name] = "";
  }
  return sync::carry_out(workspace, job);
}

}  // namespace ops
}  // namespace envctl
