#include "sync/following.hpp"

#include "base/hash.hpp"
#include "interop/found_lists.hpp"

namespace envctl::sync {

std::optional<ListChange> changed_lists(const Workspace& workspace, const Job& job,
                                        const Stored& stored, const Project& project,
                                        const ListContext& context) {
  ListChange change{{project.lists.files}};
  Strings& files = change.lists.files;
  const bool is_new = job.wanted.finds_lists && trim(stored.project_text.value_or("")).empty();
  if (is_new) files = choose_lists(workspace.folder(), project.programs, context);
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
  texts.update(fmt::to_string(fmt::join(files, "\n")));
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
      paths, {}, {context.manifest, context.can_ask_conda, quiet, source}, contains(files, "."));
  change.lists.digest = texts.hex().substr(0, 16);
  if (change.lists.digest == project.lists.digest && stored.lock) return std::nullopt;

  for (PackageList::Item& item : change.list.items) {
    if (item.folder.empty()) item.folder = workspace.folder();
    // A program says itself what it needs, and seldom needs its own package installed.
    item.is_optional |= !project.programs.empty() && item.text == workspace.folder().native();
  }
  context.reporter.note(fmt::format("Taking {}", fmt::join(shown, ", ")));
  return change;
}

}  // namespace envctl::sync
