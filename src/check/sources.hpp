// What a package's Python source tells about its binaries. The source is read only after a fault,
// and only as text.
#pragma once

#include <set>
#include <unordered_map>

#include "check/inventory.hpp"
#include "check/loader.hpp"

namespace envctl::check {

/// How a module is imported by its own package.
enum class Import {
  eager,         ///< Whenever the package is.
  by_submodule,  ///< Whenever some part of the package is.
  guarded,       ///< Only inside a function, a `try` or an `if`.
  unseen,        ///< By no statement: through importlib, by compiled code, or by the user.
};

class Sources {
 public:
  Import import_of(const Binary& module);
  /// Whether importing the package always imports the module with this dotted name.
  bool always_imports(const Package& package, const std::string& module);

  /// Whether `user`'s package, or the library's own, seems to load `library` by hand: it has a
  /// call that loads, and names the library.
  bool loads(const Binary& user, const Binary& library, Visibility visibility);

 private:
  struct Source {
    std::string_view file;
    std::string text;
    bool can_load = false;
  };

  const std::vector<Source>& sources_of(const Package& package);
  bool package_loads(const Package* package, const Binary& library, Visibility visibility);

  std::unordered_map<const Package*, std::vector<Source>> sources_;
  std::unordered_map<const Package*, std::set<std::string>> eager_imports_;
  std::map<std::tuple<const Package*, const Binary*, Visibility>, bool> loads_;
};

}  // namespace envctl::check
