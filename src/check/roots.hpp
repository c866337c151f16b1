// Which of the installed binaries Python opens, and what it opens before them.
#pragma once

#include <vector>

#include "check/survey.hpp"

namespace envctl::check {

struct Root {
  const Binary* binary;
  Need need;
};

/// What importing the first package opens, in order.
struct FirstRoots {
  std::vector<const Binary*> global;
  std::vector<const Binary*> modules;
};

FirstRoots first_roots(const Subject& subject, const Inventory& inventory);
/// Every binary on sys.path that this Python could load, the most needed first.
std::vector<Root> all_roots(const Subject& subject, const Inventory& inventory);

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

}  // namespace envctl::check
