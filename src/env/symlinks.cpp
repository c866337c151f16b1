#include <map>

#include "env/install_plan.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

class Symlinks {
 public:
  explicit Symlinks(Tree& tree) : tree_(tree) {
    Strings paths;
    for (const auto& [path, node] : tree.nodes()) {
      if (node.kind == Node::Kind::symlink) paths.push_back(path);
    }
    for (const std::string& path : paths) links_.emplace(path, tree.take(path));
  }

  std::vector<Alias> flatten() && {
    for (const auto& [path, link] : links_) follow(path, link, {});
    return std::move(aliases_);
  }

 private:
  // Far above a toolchain's few thousand; links to folders of links can multiply without bound.
  static constexpr size_t kMostAliases = 1'000'000;

  // The path with no link left in it; unset for a loop.
  std::optional<std::string> resolve(std::string path) const {
    constexpr int kMostHops = 40;  // As in Linux.
    size_t end = 0;
    for (int hops = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      const auto link = links_.find(std::string_view(path).substr(0, end));
      if (link == links_.end()) continue;
      if (++hops > kMostHops) return std::nullopt;
      const std::string& target = link->second.bytes;
      path = end == std::string::npos ? target : joined(target, path.substr(end + 1));
      end = 0;
    }
    return path;
  }

  // `open` holds the folders that are being copied on the way here.
  void follow(const std::string& path, const Node& link, Strings open) {
    const std::optional<std::string> target = resolve(link.bytes);
    if (!target || target->empty()) return;
    const Node* node = tree_.find(*target);
    if (node != nullptr && node->kind != Node::Kind::folder) return add(path, *target, link);
    if (launch::is_under(path, *target) || contains(open, *target)) return;
    open.push_back(*target);
    for (const auto& [inner, file] : tree_.below(*target)) {
      if (file.kind != Node::Kind::folder) add(path + inner.substr(target->size()), inner, link);
    }
    for (auto inner = links_.lower_bound(*target + '/');
         inner != links_.end() && launch::is_under(inner->first, *target); ++inner) {
      spend(link);
      follow(path + inner->first.substr(target->size()), inner->second, open);
    }
  }

  // A real file at the same path wins.
  void add(std::string path, const std::string& target, const Node& link) {
    spend(link);
    if (tree_.find(path) == nullptr) aliases_.push_back({std::move(path), target, link.owner});
  }

  void spend(const Node& link) {
    if (++steps_ <= kMostAliases) return;
    throw Error("the links in {} stand for more than {}", link.owner->label(),
                counted(kMostAliases, "file"))
        .hint("leave the package out, or its links with `exclude` in a layout rule");
  }

  const Tree& tree_;
  std::map<std::string, Node, std::less<>> links_;
  std::vector<Alias> aliases_;
  size_t steps_ = 0;
};

}  // namespace

std::vector<Alias> take_symlinks(Tree& tree) {
  return Symlinks(tree).flatten();
}

}  // namespace envctl::env
