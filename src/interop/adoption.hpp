// `create --from`: an existing venv or conda environment as a list of packages.
#pragma once

#include <map>

#include "host/distributions.hpp"
#include "interop/package_list.hpp"
#include "interop/package_lists.hpp"
#include "project/lock.hpp"

namespace envctl {

/// It reads files and imports nothing, so the environment may be broken.
class Adoption {
 public:
  /// `python` is the interpreter, or the environment's directory.
  Adoption(const ListContext& context, const Path& python);

  /// Adds the packages that the user seems to have asked for, and prefers every installed version.
  void add_to(PackageList& list) const;
  /// Says how a lock differs from what was installed.
  void report(const Lock& lock) const;

 private:
  bool is_an_installer(const std::string& name) const;
  bool is_chosen_again(const std::string& name) const;
  Strings roots() const;
  StringMap add_conda_packages(PackageList& list) const;

  ListContext context_;
  Path prefix_;
  Version python_;
  std::map<std::string, host::Distribution> installed_;
};

}  // namespace envctl
