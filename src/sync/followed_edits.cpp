#include "sync/followed_edits.hpp"

#include <set>

#include "solve/platform.hpp"
#include "spec/cuda.hpp"

namespace envctl::sync {
namespace {

constexpr std::string_view kIndexMark = "index ";
constexpr std::string_view kLimitMark = "limit ";

// Returns the unchanged lines that the user has overruled, and takes them out of the additions.
std::set<std::string> withdraw(TomlEditor& editor, const Project& project, Additions& additions) {
  std::set<std::string> overruled;
  for (const std::string& given : project.lists.gave) {
    if (given.starts_with(kIndexMark)) {
      editor.erase("indexes", given.substr(kIndexMark.size()));
      continue;
    }
    if (given.starts_with(kLimitMark)) {
      for (const char* key : {"constraints", "overrides"})
        editor.remove_items(key, is_named(given.substr(kLimitMark.size())));
      continue;
    }
    const std::string name = Requirement::parse(given).name;
    const auto is_given = [&](const std::string& each) {
      return Requirement::parse(each).str() == given;
    };
    const auto is_unchanged = [&](const Additions::Item& each) {
      return !each.listed.place.empty() && each.requirement.str() == given;
    };
    if (editor.remove_items("packages", is_given) > 0) {
      editor.remove_items("editable", is_named(name));
      editor.erase("hashes", name);
    } else if (std::erase_if(additions.items, is_unchanged) > 0) {
      additions.hashes.erase(name);
      overruled.insert(given);
    }
  }
  return overruled;
}

void note_given(std::set<std::string>& gave, const Additions& additions, const Project& before,
                const Project& after) {
  const auto note_as_written = [&](std::string_view name) {
    for (const Requirement& each : after.packages) {
      if (each.name == name) gave.insert(each.str());
    }
  };
  for (const auto& [wanted, listed] : additions.items) {
    if (listed.place.empty()) continue;
    // A bare name has left the user's own range in place.
    if (wanted.versions.empty() && wanted.url.empty()) {
      gave.insert(wanted.str());
    } else {
      note_as_written(wanted.name);
    }
  }
  for (const auto& [range, listed] : additions.constraints) {
    if (!listed.place.empty()) gave.insert(std::string(kLimitMark) + range.name);
  }
  for (const Requirement& each : additions.overrides)
    gave.insert(std::string(kLimitMark) + each.name);
  if (cuda_named_in(additions.flavour)) note_as_written(solve::kCuda);
  for (const Index& each : after.indexes) {
    if (!contains(before.indexes, each.name, &Index::name))
      gave.insert(std::string(kIndexMark) + each.name);
  }
}

}  // namespace

void take_lists(const Workspace& workspace, TomlEditor& editor, const FollowedLists& lists,
                Additions additions) {
  std::set<std::string> gave = withdraw(editor, workspace.parse(editor.text()), additions);
  const Project unlisted = workspace.parse(editor.text());
  add_to_project(workspace, editor, additions);
  note_given(gave, additions, unlisted, workspace.parse(editor.text()));
  editor.set("follow", "files", toml_strings(lists.files));
  if (!lists.extras.empty()) editor.set("follow", "extras", toml_strings(lists.extras));
  if (!lists.groups.empty()) editor.set("follow", "groups", toml_strings(lists.groups));
  editor.set("follow", "digest", toml_string(lists.digest));
  editor.set("follow", "gave", toml_strings({gave.begin(), gave.end()}));
}

}  // namespace envctl::sync
