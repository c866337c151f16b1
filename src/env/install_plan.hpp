// What the passes of `materialize` share, and the passes in the order that they run.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "env/materialize.hpp"
#include "env/tree.hpp"
#include "host/python.hpp"
#include "launch/config.hpp"
#include "launch/names.hpp"
#include "store/placeholder.hpp"

namespace envctl::env {

/// `{toolkit}`. conda-forge's nvcc looks here for its headers and libraries.
inline constexpr std::string_view kToolkitFolder =
    kHostArch == Arch::x86_64 ? "targets/x86_64-linux" : "targets/sbsa-linux";
using launch::kProgramsFolder;
/// The `libNAME.so` of each library: for the linker, and for `dlopen`.
inline constexpr std::string_view kLinkNamesFolder = "envctl/link";
inline constexpr std::string_view kLoadNamesFolder = "envctl/load";

struct InstallPlan {
  std::span<const Package> packages;
  /// Such as "3.11"; empty if there is no Python.
  std::string python;
  /// The installation that `--base` named.
  std::optional<host::Python> base;

  /// The keys of the packages that the user named.
  Strings asked;
  Tree tree;
  Strings faults;
  launch::Config config;
  /// The members of conda packages that hold the placeholder prefix.
  std::unordered_map<const store::Member*, store::PrefixedFile> prefixed;

  /// Whether it is a text that holds the placeholder prefix.
  bool is_prefixed_text(const Node& node) const;
  /// Whether it is Python source that reads differently in each place, and so can have no bytecode.
  bool is_relocated_source(std::string_view path, const Node& node) const;

  std::string standard_library() const { return "lib/python" + python; }
  std::string site() const { return standard_library() + "/site-packages"; }
  /// A layout's path or glob with `{site}`, `{toolkit}` and `{python}` filled in.
  std::string expand(std::string_view path) const;
};

/// Adds the project's `[variables]`, each after those that it uses.
void add_project_variables(InstallPlan& plan, StringMap variables);

/// Adds a package's files, bytecode and entry points, as its format and layout say.
void place_package(InstallPlan& plan, const Package& package, Reporter& reporter);

/// Applies a package's patch to the tree. Throws if it does not fit.
void apply_patch(InstallPlan& plan, const Package& package);

/// Adds start-up support, and makes the generation a venv over the base if there is one.
void add_python_support(InstallPlan& plan);

/// Another name for a file: what remains of a symlink.
struct Alias {
  std::string path;
  std::string target;
  const Record* owner;
};
/// Takes every symlink out of the tree. One to a folder gives an alias for each file in it, and one
/// that dangles or leaves the generation gives none.
std::vector<Alias> take_symlinks(Tree& tree);

/// Each of these two makes files for the aliases that are its kind, and removes them from the list.
void name_libraries(InstallPlan& plan, std::vector<Alias>& aliases);
void add_launchers(InstallPlan& plan, std::vector<Alias>& aliases);

/// Puts the folders that layouts name on the search path, and assembles `{toolkit}`.
void add_library_folders(InstallPlan& plan);

/// Adds the relocator and its table, if any file holds the placeholder prefix.
void add_relocator(InstallPlan& plan);
/// The table for the tree as it is now; see launch/relocations.hpp.
std::string format_relocations(const InstallPlan& plan);

/// The paths of conda's post-link scripts, each after those of the packages that it depends on.
Strings post_link_scripts(const InstallPlan& plan);
/// Runs them in `folder`, where programs must work by now, and adds the files
/// that they made to the tree. Returns whether there were any.
bool run_post_link_scripts(InstallPlan& plan, const Lock& lock, const Path& folder,
                           Reporter& reporter);

/// Adds the variables of layouts and activation scripts; the files must be in `folder` by now.
void add_settings(InstallPlan& plan, const Path& folder, Reporter& reporter);

/// The bytecode of the start-up support, by path, as the Python in `folder` compiles it.
StringMap compile_python_support(const InstallPlan& plan, const Path& folder);

}  // namespace envctl::env
