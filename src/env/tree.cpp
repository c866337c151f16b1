#include "env/tree.hpp"

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "launch/words.hpp"

namespace envctl {
std::span<const EmbeddedFile> launcher_files();
}

namespace envctl::env {
namespace {

std::string owner_label(const Node& node) {
  return node.owner != nullptr ? node.owner->label() : "envctl itself";
}

bool are_alike(const Node& first, const Node& second) {
  const auto is_file = [](const Node& node) {
    return node.kind == Node::Kind::stored || node.kind == Node::Kind::written;
  };
  if (is_file(first) && is_file(second)) return first.hash() == second.hash();
  return first.kind == second.kind && first.bytes == second.bytes;
}

}  // namespace

Node Node::stored(const Record* owner, const store::Entry& entry, const store::Member& member) {
  return {Kind::stored, member.content, member.executable, owner, &entry, &member};
}

Node Node::written(const Record* owner, std::string bytes) {
  return {.owner = owner, .bytes = std::move(bytes)};
}

Node Node::text(const Record* owner, std::string bytes) {
  return {.executable = bytes.starts_with("#!"), .owner = owner, .bytes = std::move(bytes)};
}

Node Node::launcher(const Record* owner) {
  return {.kind = Kind::launcher, .executable = true, .owner = owner};
}

Node Node::symlink(const Record* owner, std::string target) {
  return {.kind = Kind::symlink, .owner = owner, .bytes = std::move(target)};
}

std::string Node::read() const {
  if (kind == Kind::launcher) return std::string(launcher_bytes());
  return kind == Kind::stored ? read_file(source(), member->size) : bytes;
}

uint64_t Node::size() const {
  if (kind == Kind::launcher) return launcher_bytes().size();
  return kind == Kind::stored ? member->size : bytes.size();
}

uint64_t Node::hash() const {
  static const uint64_t launcher_hash = store::hash_content(launcher_bytes());
  if (kind == Kind::launcher) return launcher_hash;
  return kind == Kind::stored ? member->hash : store::hash_content(bytes);
}

void Node::rewrite(std::string text) {
  kind = Kind::written;
  bytes = std::move(text);
}

std::string_view Node::soname() const {
  return content == Content::library && member != nullptr ? member->detail : std::string_view();
}

std::string_view launcher_bytes() {
  return launcher_files().front().bytes();
}

void Tree::add(std::string path, Node node) {
  const size_t before = nodes_.size();
  const auto at = nodes_.try_emplace(next_, std::move(path));
  next_ = std::next(at);
  if (nodes_.size() > before) {
    at->second = std::move(node);
  } else if (!at->first.ends_with(".pyc") && !are_alike(at->second, node)) {
    // Bytecode is exempt: it differs by where it was compiled, and its sources are compared.
    throw clash(at->first, at->second, node);
  }
}

void Tree::add_if_free(std::string path, Node node) {
  nodes_.emplace(std::move(path), std::move(node));
}

void Tree::replace(std::string path, Node node) {
  next_ = std::next(nodes_.insert_or_assign(next_, std::move(path), std::move(node)));
}

Node Tree::take(std::string_view path) {
  next_ = nodes_.end();
  return std::move(nodes_.extract(nodes_.find(path)).mapped());
}

const Node* Tree::find(std::string_view path) const {
  const auto found = nodes_.find(path);
  return found != nodes_.end() ? &found->second : nullptr;
}

std::ranges::subrange<Tree::Nodes::const_iterator> Tree::below(std::string_view folder) const {
  // `0` is the character after `/`.
  const std::string stem(folder);
  return {nodes_.lower_bound(stem + '/'), nodes_.lower_bound(stem + '0')};
}

Tree::Nodes Tree::copy_below(std::string_view folder) const {
  const auto range = below(folder);
  return {range.begin(), range.end()};
}

Error clash(std::string_view path, const Node& first, const Node& second) {
  return Error("{} and {} both install `{}`, with different contents", owner_label(first),
               owner_label(second), path)
      .hint("keep only one of the two; `envctl why NAME` shows what requires each");
}

bool is_cached_bytecode(std::string_view path) {
  return path.ends_with(".pyc") && launch::name_of(launch::folder_of(path)) == "__pycache__";
}

std::string source_of_bytecode(std::string_view path) {
  const std::string_view stem = split_once(launch::name_of(path), ".").first;
  return joined(launch::folder_of(launch::folder_of(path)), stem) + ".py";
}

std::string joined(std::string_view folder, std::string_view name) {
  std::string path;
  path.reserve(folder.size() + 1 + name.size());
  if (!folder.empty()) path.append(folder).push_back('/');
  return path.append(name);
}

}  // namespace envctl::env
