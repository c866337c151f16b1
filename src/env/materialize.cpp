#include "env/materialize.hpp"

#include <set>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "env/install_plan.hpp"
#include "env/prefix.hpp"
#include "env/write_receipt.hpp"
#include "env/writer.hpp"
#include "launch/names.hpp"
#include "launch/relocations.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

void choose_python(InstallPlan& plan, const Lock& lock) {
  if (!lock.base.empty()) {
    plan.base = host::probe_base(lock.base);
    plan.python = plan.base->version.leading(2);
  } else if (const auto version = lock.version_of("python")) {
    plan.python = version->leading(2);
  }
}

void describe_needs(InstallPlan& plan, const Lock& lock) {
  launch::Config& config = plan.config;
  config.program_folders = {"bin"};
  config.library_folders = {"lib"};
  config.uses_gpu = lock.least_driver || !lock.target.gpus.empty();
  if (lock.least_driver) config.least_driver = lock.least_driver->str();
  if (lock.least_glibc) config.least_glibc = lock.least_glibc->str();
  for (const Package& package : plan.packages) {
    const Layout& layout = package.record->layout;
    for (const std::string& name : layout.preload) {
      if (!contains(config.preload, name)) config.preload.push_back(name);
    }
    if (!layout.glibc.empty()) {
      config.glibc_folder = layout.glibc;
      config.glibc_version = package.record->version.str();
    }
    if (!layout.driver.empty()) {
      config.compat_folder = layout.driver;
      config.compat_branches = layout.driver_branches;
    }
  }
}

// A package's own file at the same path wins.
void add_layout_files(InstallPlan& plan) {
  for (const Package& package : plan.packages) {
    for (const auto& [path, target] : package.record->layout.links) {
      plan.tree.add_if_free(plan.expand(path), Node::symlink(package.record, plan.expand(target)));
    }
    for (const auto& [path, text] : package.record->layout.texts)
      plan.tree.add_if_free(plan.expand(path), Node::text(package.record, text));
  }
}

void flatten(InstallPlan& plan) {
  std::vector<Alias> aliases = take_symlinks(plan.tree);
  name_libraries(plan, aliases);
  add_launchers(plan, aliases);
  for (Alias& alias : aliases) {
    plan.tree.add(std::move(alias.path), *plan.tree.find(alias.target));
  }
}

// The names that a foreign LD_PRELOAD entry must not take.
std::string list_sonames(const InstallPlan& plan) {
  std::set<std::string, std::less<>> sonames;
  for (const auto& [path, node] : plan.tree.nodes()) {
    if (node.is_verbatim() || contains(path, "/stubs/")) continue;
    const bool is_forwarder = node.kind == Node::Kind::written && node.bytes.starts_with("\177ELF");
    if (is_forwarder) sonames.emplace(launch::name_of(path));
    if (!node.soname().empty()) sonames.emplace(node.soname());
  }
  // A base's wheels name each library by its soname.
  for (const std::string& folder : plan.config.library_folders) {
    if (!folder.starts_with('/') || !contains(folder, "-packages/")) continue;
    for (const std::string& name : list_folder(folder)) {
      if (contains(name, ".so")) sonames.insert(name);
    }
  }
  return fmt::format("{}\n", fmt::join(sonames, "\n"));
}

void add_own_files(InstallPlan& plan, const Lock& lock) {
  const auto add = [&](std::string path, std::string text) {
    plan.tree.add(std::move(path), Node::written(nullptr, std::move(text)));
  };
  const std::string lock_text = format_lock(lock);
  plan.config.lock_digest = sha256(lock_text).substr(0, 16);
  add(joined(launch::kOwnFolder, launch::kLockFile), lock_text);
  add(std::string(launch::kSonamesFile), list_sonames(plan));
  if (plan.config.uses_gpu) add(joined(launch::kNoDriverFolder, "libcuda.so.1"), "");
}

// These need the rest of the generation on disk.
void write_late_files(InstallPlan& plan, const Lock& lock, const Path& folder, Strings& folders,
                      Reporter& reporter) {
  const auto write = [&](const std::string& path, const std::string& bytes) {
    write_file(folder / path, bytes, 0444);
    plan.tree.replace(path, Node::written(nullptr, bytes));
    if (!contains(folders, launch::folder_of(path))) folders.emplace_back(launch::folder_of(path));
  };
  add_settings(plan, folder, reporter);
  write(std::string(launch::kConfigFile), launch::format_config(plan.config));
  if (run_post_link_scripts(plan, lock, folder, reporter)) {
    write(std::string(launch::kRelocationsFile), format_relocations(plan));
    folders = folders_of(plan.tree);
  }
  for (const auto& [path, bytes] : compile_python_support(plan, folder)) write(path, bytes);
}

}  // namespace

std::string InstallPlan::expand(std::string_view path) const {
  return replace_all(replace_all(replace_all(path, "{site}", site()), "{toolkit}", kToolkitFolder),
                     "{python}", python);
}

std::string list_editable_folders(std::span<const Package> packages) {
  std::string list;
  for (const Package& each : packages) {
    if (each.editable_folder.empty()) continue;
    list += fmt::format("{1}{0}{2}{0}", '\0', each.editable_folder, each.record->location());
  }
  return list;
}

Totals materialize(const Lock& lock, std::span<const Package> packages, const Path& folder,
                   Reporter& reporter, const StringMap& variables) {
  if (lock.arch() != kHostArch) {
    throw Error("the environment is for {}, and this node is {}", lock.arch(), kHostArch)
        .hint("run the command on an {} node", lock.arch());
  }
  // Drafts are in a prefix, which has been checked; builds and pip get their generations in the
  // store.
  require_programs_allowed(folder, "set ENVCTL_CACHE to a directory on another one");
  InstallPlan plan{.packages = packages};
  for (const Requirement& each : lock.request.requirements()) plan.asked.push_back(each.name);
  choose_python(plan, lock);
  describe_needs(plan, lock);
  add_project_variables(plan, variables);
  for (const Package& package : packages) place_package(plan, package, reporter);
  for (const Package& package : packages) apply_patch(plan, package);
  add_layout_files(plan);
  add_python_support(plan);
  flatten(plan);
  add_library_folders(plan);
  add_own_files(plan, lock);
  add_relocator(plan);

  const Path root = absolute_path(folder);
  const auto live = Prefix(root.parent_path()).current();
  Strings folders = folders_of(plan.tree);
  Totals totals = write_tree(plan.tree, folders, root, live ? live->root : Path(), reporter);
  write_late_files(plan, lock, root, folders, reporter);
  write_receipt(plan.tree, folders, root);
  totals.faults = std::move(plan.faults);
  return totals;
}

std::optional<StringMap> project_variables_of(const Path& generation) {
  const launch::ParsedConfig parsed = launch::read_config(generation.native());
  if (!parsed.error.empty()) return std::nullopt;
  StringMap variables;
  for (const launch::Setting& each : parsed.config.variables) variables[each.name] = each.value;
  return variables;
}

}  // namespace envctl::env
