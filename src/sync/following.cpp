#include "sync/following.hpp"

#include "base/hash.hpp"
#include "interop/found_lists.hpp"

namespace envctl::sync {
namespace {

bool can_follow_parts(const Workspace& workspace, const Job& job, const Strings& files) {
  return workspace.environment().empty() && job.wanted.lists.empty() && !job.wanted.adopted &&
         contains(files, "pyproject.toml");
}

}  // namespace

bool is_first(const Workspace& workspace, const Job& job, const Stored& stored) {
  return job.wanted.finds_lists && trim(stored.project_text.value_or("")).empty() &&
         (job.wanted.parts.empty() ||
          can_follow_parts(workspace, job, lists_in(workspace.folder())));
}

bool follows_parts(const Workspace& workspace, const Job& job, const Stored& stored,
                   const Project& project) {
  return is_first(workspace, job, stored) || can_follow_parts(workspace, job, project.lists.files);
}

std::optional<ListChange> changed_lists(const Workspace& workspace, const Job& job,
                                        const Stored& stored, const Project& project,
                                        const ListContext& context) {
  ListChange change{{project.lists.files, project.lists.extras, project.lists.groups}};
  auto& [files, extras, groups, digest, gave] = change.lists;
  const bool is_new = is_first(workspace, job, stored);
  if (follows_parts(workspace, job, stored, project)) {
    for (const auto& [all, further] :
         {std::tie(extras, job.wanted.parts.extras), std::tie(groups, job.wanted.parts.groups)}) {
      for (const std::string& each : further) {
        if (!contains(all, each)) all.push_back(each);
      }
    }
  }
  const PyprojectParts parts{extras, groups};
  if (is_new) files = choose_lists(workspace.folder(), project.programs, parts, context);
  // The user's own choice of a Python goes first.
  if (is_new && (!project.base.empty() || !job.wanted.typed.empty()))
    std::erase(files, ".python-version");
  if (files.empty()) return std::nullopt;

  Strings paths, shown;
  for (const std::string& each : files) {
    paths.push_back(
        absolute_path(workspace.resolve(each)).lexically_relative(fs::current_path()).native());
    shown.push_back(each == "." ? "the project's own package" : "`" + each + "`");
    if (!fs::exists(paths.back()))
      throw Error("the project follows `{}`, which is gone", each)
          .hint("restore it, or correct `[follow]` in envctl.toml");
  }
  Sha256 texts;
  texts.update(fmt::format("{}\n{}\n{}", fmt::join(files, "\n"), fmt::join(extras, " "),
                           fmt::join(groups, " ")));
  Reporter quiet;
  const auto source = [&](const Path& file) {
    std::string text = read_text(file);
    // Of a program, only its list counts.
    texts.update(file.extension() == ".py"
                     ? split_once(split_once(text, "# /// script").second, "# ///").first
                     : std::string_view(text));
    return text;
  };
  change.list = read_package_lists(
      paths, parts, {context.manifest, context.can_ask_conda, quiet, source}, contains(files, "."));
  digest = texts.hex().substr(0, 16);
  // The top level's first lock takes the versions of the lists' own locks.
  if (digest == project.lists.digest && (stored.lock || !workspace.environment().empty()))
    return std::nullopt;

  for (PackageList::Item& item : change.list.items) {
    if (item.folder.empty()) item.folder = workspace.folder();
    // A program says itself what it needs, and seldom needs its own package installed.
    item.is_optional |= !project.programs.empty() && item.text == workspace.folder().native();
  }
  context.reporter.note(fmt::format("Taking {}", fmt::join(shown, ", ")));
  return change;
}

}  // namespace envctl::sync
