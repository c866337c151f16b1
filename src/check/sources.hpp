// Signs in a package's Python source that a failure to link does no harm. The source is read only
// after such a failure, and only as text.
#pragma once

#include <unordered_map>

#include "check/inventory.hpp"
#include "check/loader.hpp"

namespace envctl::check {

/// Many packages load a library by hand, through ctypes, before the module that needs it. This
/// reads their Python source for the signs: a call that loads, in a file that names the library.
class HandLoading {
 public:
  /// Whether `user`'s package, or the library's own, seems to load `library`.
  bool loads(const Binary& user, const Binary& library, Visibility visibility);

 private:
  const Strings& loading_sources(const Package& package);

  std::unordered_map<const Package*, Strings> sources_;
};

/// Whether a module's package imports it, but only ever inside a function, a `try` or an `if`.
bool is_imported_on_demand(const Binary& module);

}  // namespace envctl::check
