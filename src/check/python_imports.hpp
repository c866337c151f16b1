// The import statements of Python source, read as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace envctl::check {

struct ImportStatement {
  /// Absolute and dotted. `from a import b` gives both `a` and `a.b`.
  std::string name;
  /// In a function, an `if`, or a `try` that does not raise again: the file can do without it.
  bool guarded = false;

  bool operator==(const ImportStatement&) const = default;
};

/// `file` is relative to its folder on sys.path, and gives relative imports their meaning.
std::vector<ImportStatement> parse_imports(std::string_view source, std::string_view file);

/// "a.b" for `a/b.py`, `a/b/__init__.py` and `a/b.abi3.so`.
std::string module_name_of(std::string_view file);

}  // namespace envctl::check
