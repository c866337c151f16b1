// `gave` under `[follow]` has one line for each thing that the lists gave when they were last
// taken. A line that the project still has as it was given is the lists', and makes way for what
// they say now. Any other the user has overruled, and it stays so until the lists change that line.
#include "sync/followed_edits.hpp"

#include <set>

#include "solve/platform.hpp"
#include "spec/cuda.hpp"

namespace envctl::sync {
namespace {

using namespace std::string_view_literals;
using Item = Additions::Item;
using Lines = std::set<std::string>;

std::string index_line(const Index& index) {
  return fmt::format("index: {} {}", index.name, index.toml());
}

std::string variable_line(const std::pair<const std::string, std::string>& variable) {
  return fmt::format("variable: {}={}", variable.first, variable.second);
}

class ListMerge {
 public:
  ListMerge(const Workspace& workspace, TomlEditor& editor, Additions additions)
      : workspace_(workspace), editor_(editor), additions_(std::move(additions)) {}

  Lines run() && {
    const Project old = project();
    given_ = {old.lists.gave.begin(), old.lists.gave.end()};
    loosen_as_before();
    for (const std::string& line : given_) withdraw(line, old);
    merge_variables(old);
    const Project unlisted = project();
    // They narrow the user's own, and do not take their place.
    for (const Item& each : std::exchange(additions_.constraints, {})) {
      const std::string range = each.requirement.str();
      if (contains(unlisted.constraints, range, &Requirement::str)) continue;
      editor_.append_items("constraints", {range});
      gave_.insert("constraints: " + range);
    }
    add_to_project(workspace_, editor_, additions_);
    note_given(unlisted, project());
    return std::move(gave_);
  }

 private:
  Project project() const { return workspace_.parse(editor_.text()); }

  void loosen_as_before() {
    for (std::vector<Item>* items : {&additions_.items, &additions_.constraints}) {
      const auto was_loosened = [&](const Item& each) {
        return !each.listed.place.empty() && given_.contains("loose: " + each.requirement.str());
      };
      while (std::ranges::any_of(*items, was_loosened))
        additions_.loosen(*items, std::ranges::find_if(*items, was_loosened));
    }
  }

  bool remove_exactly(std::string_view key, std::string_view spec) {
    return editor_.remove_items(key, [&](const std::string& each) {
      return Requirement::parse(each).str() == spec;
    }) > 0;
  }

  void withdraw(const std::string& line, const Project& old) {
    const bool has_kind = glob_match("*:", split_once(line, " ").first);
    const auto [kind, text] =
        has_kind ? split_once(line, ": ") : std::pair{"packages"sv, std::string_view(line)};
    const auto is_it = [spec = text](const Requirement& each) { return each.str() == spec; };
    const auto is_listed = [&](const Item& each) {
      return !each.listed.place.empty() && is_it(each.requirement);
    };
    if (kind == "index") {
      withdraw_index(line, old.indexes);
    } else if (kind == "constraints" && !remove_exactly(kind, text)) {
      if (std::erase_if(additions_.constraints, is_listed) > 0) gave_.insert(line);
    } else if (kind == "overrides" && !remove_exactly(kind, text)) {
      if (std::erase_if(additions_.overrides, is_it) > 0) gave_.insert(line);
    } else if (kind == "packages" && remove_exactly(kind, text)) {
      const std::string name = Requirement::parse(text).name;
      editor_.remove_items("editable", is_named(name));
      editor_.erase("hashes", name);
    } else if (kind == "packages" && std::erase_if(additions_.items, is_listed) > 0) {
      additions_.hashes.erase(Requirement::parse(text).name);
      gave_.insert(line);
    }
  }

  // One that was deleted comes back, and a tie always counts: the list says where a package is
  // from.
  void withdraw_index(const std::string& line, const Indexes& indexes) {
    const auto kept = std::ranges::find(indexes, split_words(line).at(1), &Index::name);
    if (kept == indexes.end()) return;
    if (index_line(*kept) == line) return editor_.erase("indexes", kept->name);
    gave_.insert(line);
    std::erase_if(additions_.indexes, [&](const Index& each) {
      return each.packages.empty() && contains(line, toml_string(each.url));
    });
  }

  void merge_variables(const Project& old) {
    for (const auto& each : old.variables) {
      if (given_.contains(variable_line(each)) && !additions_.variables.contains(each.first))
        editor_.erase("variables", each.first);
    }
    std::erase_if(additions_.variables, [&](const auto& each) {
      if (contains(additions_.listed_variables, each.first)) gave_.insert(variable_line(each));
      return given_.contains(variable_line(each));
    });
  }

  void note_given(const Project& before, const Project& after) {
    for (const auto& [wanted, listed] : additions_.items) {
      if (listed.place.empty()) continue;
      // A bare name has left the user's own range in place.
      const bool is_bare = wanted.versions.empty() && wanted.url.empty();
      if (is_bare) gave_.insert(wanted.str());
      if (!is_bare) note_as_written(wanted, after);
    }
    if (cuda_named_in(additions_.flavour))
      note_as_written({.name = std::string(solve::kCuda)}, after);
    for (const Requirement& each : additions_.overrides) gave_.insert("overrides: " + each.str());
    for (const std::string& each : additions_.loosened) gave_.insert("loose: " + each);
    for (const Index& each : after.indexes) {
      if (!contains(before.indexes, each.name, &Index::name)) gave_.insert(index_line(each));
    }
  }

  // Its `+` label may have gone, and further extras are the user's.
  void note_as_written(const Requirement& wanted, const Project& after) {
    for (Requirement each : after.packages) {
      each.extras = wanted.extras;
      if (each.name == wanted.name && each.marker == wanted.marker) gave_.insert(each.str());
    }
  }

  const Workspace& workspace_;
  TomlEditor& editor_;
  Additions additions_;
  Lines given_;
  Lines gave_;
};

}  // namespace

void take_lists(const Workspace& workspace, TomlEditor& editor, const FollowedLists& lists,
                Additions additions) {
  const Lines gave = ListMerge(workspace, editor, std::move(additions)).run();
  editor.set("follow", "files", toml_strings(lists.files));
  if (!lists.extras.empty()) editor.set("follow", "extras", toml_strings(lists.extras));
  if (!lists.groups.empty()) editor.set("follow", "groups", toml_strings(lists.groups));
  editor.set("follow", "digest", toml_string(lists.digest));
  editor.set("follow", "gave", toml_strings({gave.begin(), gave.end()}));
}

}  // namespace envctl::sync
