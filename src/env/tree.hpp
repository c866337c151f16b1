// A generation's files, worked out in memory before any is written.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "manifest/record.hpp"
#include "store/entry.hpp"

namespace envctl::env {

struct Node {
  using Content = store::Member::Content;
  enum class Kind : uint8_t {
    stored,   ///< `member` of `entry`.
    written,  ///< `bytes`.
    launcher,
    symlink,  ///< To the path in `bytes`. None is left by the time that the tree is written.
    folder,   ///< One that may be empty.
  };

  Kind kind = Kind::written;
  Content content = Content::data;
  bool executable = false;
  const Record* owner = nullptr;  ///< Null for envctl's own files.
  const store::Entry* entry = nullptr;
  const store::Member* member = nullptr;
  std::string bytes;

  static Node stored(const Record* owner, const store::Entry& entry, const store::Member& member);
  static Node written(const Record* owner, std::string bytes);
  /// With a `#!` line, it is a program that needs no launcher.
  static Node text(const Record* owner, std::string bytes);
  static Node launcher(const Record* owner);
  static Node symlink(const Record* owner, std::string target);

  /// Where a stored file lies.
  Path source() const { return entry->root / member->path; }
  std::string read() const;
  uint64_t size() const;
  uint64_t hash() const;
  /// Makes it a file of this generation alone.
  void rewrite(std::string text);

  /// A library's DT_SONAME.
  std::string_view soname() const;
  bool is_verbatim() const { return owner != nullptr && owner->layout.verbatim; }
};

/// The launcher's program file.
std::string_view launcher_bytes();

class Tree {
 public:
  using Nodes = std::map<std::string, Node, std::less<>>;

  /// Throws if another package has something different at that path.
  void add(std::string path, Node node);
  /// Leaves whatever is there already.
  void add_if_free(std::string path, Node node);
  void replace(std::string path, Node node);
  /// Removes a node that exists.
  Node take(std::string_view path);

  const Node* find(std::string_view path) const;
  /// The nodes below a folder, at any depth.
  std::ranges::subrange<Nodes::const_iterator> below(std::string_view folder) const;
  /// The same, for a caller that adds nodes as it goes.
  Nodes copy_below(std::string_view folder) const;
  const Nodes& nodes() const { return nodes_; }

 private:
  Nodes nodes_;
  Nodes::iterator next_ = nodes_.end();  // Members come in order, so this is a good guess.
};

/// The error for two packages that want one path.
Error clash(std::string_view path, const Node& first, const Node& second);

/// Whether a path is `DIR/__pycache__/X.TAG.pyc`, and the `DIR/X.py` of such a one.
bool is_cached_bytecode(std::string_view path);
std::string source_of_bytecode(std::string_view path);

/// `folder/name`, or `name` alone for the top folder.
std::string joined(std::string_view folder, std::string_view name);

}  // namespace envctl::env
