#include "check/advice.hpp"

#include "base/files.hpp"
#include "manifest/libraries.hpp"

namespace envctl::check {
namespace {

bool is_conda_environment(const Subject& subject) {
  return is_folder(subject.python.prefix / "conda-meta");
}

std::string requirement_for(const LibrarySource& source, std::string_view soname) {
  return replace_all(source.pypi, "{}", split_once(split_once(soname, ".so.").second, ".").first);
}

std::string how_to_replace(const Subject& subject, const Replacement& replacement) {
  if (subject.is_generation()) {
    return fmt::format("ask for `{}` instead of `{}`", replacement.use, replacement.package);
  }
  // Both builds own the same files, so the second may be there but overwritten.
  return fmt::format("run `pip uninstall {} && pip install --force-reinstall --no-deps {}`",
                     replacement.package, replacement.use);
}

}  // namespace

std::string how_to_install(const Subject& subject, std::string_view requirement) {
  return fmt::format("run `{} {}`", subject.is_generation() ? "envctl add" : "pip install",
                     shell_quote(requirement));
}

std::string how_to_install_conda(const Subject& subject, std::string_view package,
                                 std::string_view folder) {
  if (subject.is_generation()) return fmt::format("run `envctl add conda::{}`", package);
  if (is_conda_environment(subject))
    return fmt::format("run `conda install -c conda-forge {}`", package);
  return fmt::format(
      "run `micromamba create -p ~/{0} -c conda-forge {0}` and add `~/{0}/{1}` to {2}", package,
      folder, folder == "bin" ? "PATH" : "LD_LIBRARY_PATH");
}

std::string how_to_get_library(const Subject& subject, const Owner& user, std::string_view soname) {
  Strings ways;
  for (const Replacement& replacement : library_facts().replacements) {
    if (replacement.package == user.name && !user.conda &&
        glob_match_any(replacement.avoids, soname))
      ways.push_back(how_to_replace(subject, replacement));
  }
  const LibrarySource* source = library_facts().source_of(soname);
  if (source != nullptr && source->from_site)
    ways.push_back(fmt::format("load your site's module for {}", source->title));
  if (source != nullptr && !source->pypi.empty()) {
    ways.push_back(how_to_install(subject, requirement_for(*source, soname)));
  } else if (source != nullptr) {
    ways.push_back(how_to_install_conda(subject, source->conda, "lib"));
  }
  if (!ways.empty()) return fmt::format("{}", fmt::join(ways, ", or "));
  return fmt::format(
      "load your site's module that has `{}`, or find its package on conda-forge and {}", soname,
      how_to_install_conda(subject, "NAME", "lib"));
}

std::string how_to_match_release(const Subject& subject, std::string_view user,
                                 std::string_view needed, std::string_view installed,
                                 const Owner& provider) {
  std::string fix = fmt::format("install a build of `{}` that uses `{}`", user, installed);
  const LibrarySource* source = library_facts().source_of(needed);
  // Two releases can be installed side by side only if their packages have different names.
  if (source == nullptr || source->pypi.empty() || source->pypi.starts_with(provider.name))
    return fix;
  return fmt::format("{}, or {}", fix, how_to_install(subject, requirement_for(*source, needed)));
}

std::string how_to_reinstall(const Subject& subject, const Owner& owner) {
  const bool in_base = owner.package != nullptr && owner.package->site->role == Site::Role::base;
  const bool in_venv = owner.package != nullptr && !subject.is_generation();
  if (subject.lock && !in_base && !in_venv) return "run `envctl verify --repair`";
  if (owner.name.empty()) return "install it again from where it came";
  if (owner.conda) {
    return fmt::format("run `conda install --force-reinstall {}={}`", owner.name, owner.version);
  }
  return fmt::format("run `pip install --force-reinstall --no-deps {}=={}`, or build it again",
                     owner.name, owner.version);
}

}  // namespace envctl::check
