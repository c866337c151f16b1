#pragma once

#include <string>
#include <string_view>

#include "env/tree.hpp"

namespace envctl::env {

/// The one real file of a shared library, and the small files that stand for it elsewhere.
class Library {
 public:
  /// `path` is its place in the generation, or an absolute path in the base. `file` is where it can
  /// be read now.
  Library(std::string path, const Path& file, const Record* owner);

  const std::string& path() const { return path_; }
  std::string_view name() const;

  /// A file for `place` that makes the dynamic loader load it.
  Node forwarder(std::string_view place) const;
  /// A file for `place` that makes the linker link it.
  Node link_script(std::string_view place) const;

 private:
  std::string way_from(std::string_view place) const;

  std::string path_;
  const Record* owner_;
  Strings versions_;
};

}  // namespace envctl::env
