// Conda's post-link scripts make what depends on the set of packages, such as lists of plugins.
// They run with no network, in a copy of the generation, since its own files are the store's by
// hard link. What they change there becomes files of their package, with the placeholder prefix in
// the place of the copy's path.

#include <unistd.h>

#include <functional>
#include <map>
#include <set>

#include "base/files.hpp"
#include "env/install_plan.hpp"
#include "launch/names.hpp"
#include "launch/node.hpp"
#include "launch/system.hpp"
#include "launch/words.hpp"
#include "sandbox/sandbox.hpp"

namespace envctl::env {
namespace {

// Where scripts leave notes for the user.
constexpr const char* kMessagesFile = ".messages.txt";

// The date of every file in the copy, so that any other shows a change.
constexpr std::time_t kUnchanged = 1'000'000'000;

class PostLink {
 public:
  /// Of other packages than the `needed` ones, the copy has only conda's small files.
  PostLink(InstallPlan& plan, const Path& generation, const std::set<const Record*>& needed)
      : tree_(plan.tree),
        generation_(generation),
        copy_(generation),
        folder_(fs::canonical(copy_.path())),
        faults_(plan.faults) {
    for (const auto& [path, node] : tree_.nodes()) {
      if (node.kind == Node::Kind::folder) {
        make_folders(folder_ / path);
      } else if (node.kind != Node::Kind::stored || needed.contains(node.owner) ||
                 (node.owner->source() == Source::conda_forge && node.size() < (256 << 10))) {
        copy_in(path, node);
      }
    }
    launch::Environment variables;
    variables.set("TMPDIR", temporary_.path().native());
    alias_ = launch::plain_alias(folder_.native(), launch::scratch_folder(variables));
  }

  void run(const std::string& path) {
    const Node& script = *tree_.find(path);
    const Record& record = *script.owner;
    const std::string text = replace_all(script.read(), store::kPlaceholderPrefix, alias_);
    const Command command{.argv = {(folder_ / std::string(launch::kRunLauncher)).native(), "bash",
                                   "-c", text, joined(alias_, path)},
                          .variables = Variables{{"CONDA_PREFIX", alias_},
                                                 {"HOME", temporary_.path().native()},
                                                 {"PKG_BUILDNUM", "0"},
                                                 {"PKG_NAME", record.name},
                                                 {"PKG_VERSION", record.version.str()},
                                                 {"PREFIX", alias_},
                                                 {"PYTHONDONTWRITEBYTECODE", "1"},
                                                 {"TMPDIR", temporary_.path().native()},
                                                 {std::string(launch::kIgnoreDriverVariable), "1"}},
                          .folder = folder_};
    const Outcome outcome =
        sandbox::run_confined({.writable = {folder_, temporary_.path()}}, command);
    if (!outcome.ok()) {
      faults_.push_back(fmt::format("the post-link script of {} failed{}", record.label(),
                                    quote_tail(outcome.out + outcome.err)));
    }
    remove_tree(folder_ / kMessagesFile);
    adopt_changes(record);
  }

 private:
  void copy_in(const std::string& path, const Node& node) {
    write_file(folder_ / path, MappedFile(generation_ / path).bytes(),
               node.executable ? 0755 : 0644);
    fs::last_write_time(folder_ / path, kUnchanged);
    copied_.insert(path);
  }

  void adopt_changes(const Record& record) {
    Strings changed;
    std::set<std::string> present;
    for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
      std::string path = entry.path().native().substr(folder_.size() + 1);
      const auto facts = launch::sys::status(entry.path().native(), false);
      if (!facts) continue;
      const Node* node = tree_.find(path);
      if (S_ISDIR(facts->st_mode)) {
        if (node == nullptr && fs::is_empty(entry.path())) {
          tree_.add(path, {.kind = Node::Kind::folder, .owner = &record});
          make_folders(generation_ / path);
        }
      } else if (!copied_.contains(path) || facts->st_mtime != kUnchanged ||
                 static_cast<uint64_t>(facts->st_size) != node->size()) {
        changed.push_back(path);
      }
      present.insert(std::move(path));
    }
    for (const std::string& path : std::set(copied_)) {
      if (!present.contains(path)) remove(path);
    }
    for (const std::string& path : changed) adopt(path, record);
  }

  void remove(const std::string& path) {
    for (const Path& root : {folder_, generation_}) remove_tree(root / path);
    if (tree_.find(path) != nullptr) tree_.take(path);
    copied_.erase(path);
  }

  // A link to a file becomes a copy. Other links go, as does a binary that holds the path.
  void adopt(const std::string& path, const Record& record) {
    const Path file = folder_ / path;
    const Node* old = tree_.find(path);
    const Record* owner = old != nullptr ? old->owner : &record;
    std::optional<std::string> bytes;
    if (is_file(file) && is_within(fs::canonical(file), folder_)) {
      bytes = without_own_path(read_file(file, UINT32_MAX));
    }
    if (!bytes) return remove(path);
    Node node = Node::written(owner, *bytes);
    node.executable = ::access(file.c_str(), X_OK) == 0;
    if (old == nullptr || old->hash() != node.hash()) {
      write_file(generation_ / path, *bytes, node.executable ? 0555 : 0444);
      tree_.replace(path, node);
    }
    copy_in(path, node);
  }

  std::optional<std::string> without_own_path(const std::string& bytes) const {
    std::string neutral = replace_all(replace_all(bytes, alias_, store::kPlaceholderPrefix),
                                      folder_.native(), store::kPlaceholderPrefix);
    if (neutral != bytes && bytes.find('\0') != std::string::npos) return std::nullopt;
    return neutral;
  }

  Tree& tree_;
  Path generation_;
  TempFolder copy_;
  Path folder_;
  std::set<std::string> copied_;
  Strings& faults_;
  TempFolder temporary_;
  std::string alias_;
};

}  // namespace

Strings post_link_scripts(const InstallPlan& plan) {
  std::map<std::string, const Record*> waiting;
  for (const Package& each : plan.packages) waiting[each.record->key()] = each.record;
  Strings paths;
  const std::function<void(const std::string&)> visit = [&](const std::string& key) {
    const auto taken = waiting.extract(key);
    if (!taken) return;
    const Record& record = *taken.mapped();
    for (const Dependency& each : record.depends) visit(each.requirement.name);
    std::string path = fmt::format("bin/.{}-post-link.sh", record.name);
    const Node* script = plan.tree.find(path);
    const bool is_wanted = record.source() == Source::conda_forge && !record.layout.skip_activation;
    if (is_wanted && script != nullptr && script->owner == &record)
      paths.push_back(std::move(path));
  };
  while (!waiting.empty()) visit(std::string(waiting.begin()->first));
  return paths;
}

bool run_post_link_scripts(InstallPlan& plan, const Lock& lock, const Path& folder,
                           Reporter& reporter) {
  const Strings scripts = post_link_scripts(plan);
  if (scripts.empty()) return false;
  sandbox::warn_if_unconfined("post-link scripts", reporter);
  Strings owners{"python", "conda::private-glibc"};
  for (const std::string& path : scripts) owners.push_back(plan.tree.find(path)->owner->key());
  std::set<const Record*> needed;
  for (const Record* record : lock.closure_of(std::move(owners))) {
    for (const Package& each : plan.packages) {
      if (each.record->key() == record->key()) needed.insert(each.record);
    }
  }
  PostLink runner(plan, folder, needed);
  for (const std::string& path : scripts) {
    if (plan.tree.find(path) != nullptr) runner.run(path);
  }
  return true;
}

}  // namespace envctl::env
