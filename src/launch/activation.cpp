#include "launch/activation.hpp"

#include <algorithm>
#include <optional>

#include "launch/binary.hpp"
#include "launch/names.hpp"
#include "launch/system.hpp"

namespace envctl::launch {
namespace {

// Has a mark for each variable that a launcher set.
constexpr std::string_view kMarksVariable = "ENVCTL_SET";

std::optional<std::string> expand(std::string value, const Places& places) {
  const auto fill = [&](std::string_view key, const std::string& place) {
    for (size_t at = 0; (at = value.find(key, at)) != std::string::npos; at += place.size()) {
      if (place.empty()) return false;
      value = concat({value.substr(0, at), place, value.substr(at + key.size())});
    }
    return true;
  };
  const bool whole = fill("{cache}", places.cache) && fill("{driver}", places.driver) &&
                     fill("{prefix}", places.prefix);
  return whole ? std::optional(value) : std::nullopt;
}

void extend_path(Environment& variables, const Words& folders, const std::string& prefix,
                 const std::string& earlier) {
  // With no alias for it, such a folder would turn into two wrong ones.
  if (has(prefix, ":")) return;
  const std::string given = variables.get("PATH");
  Words rest = fields(given.empty() ? "/usr/local/bin:/usr/bin:/bin" : given, ":");
  Words path;
  for (const std::string& folder : folders) path.push_back(concat({prefix, "/", folder}));
  // What was put in front since then, such as a venv, stays there.
  if (earlier == prefix && !path.empty() && has(rest, path.front())) return;
  std::erase_if(rest, [&](const std::string& each) {
    return has(path, each) || (!earlier.empty() && is_under(each, earlier));
  });
  path.insert(path.end(), rest.begin(), rest.end());
  variables.set_list("PATH", path);
}

}  // namespace

std::string mark_of(std::string_view name, std::string_view value) {
  return concat({name, "=", digest(value).substr(0, 6)});
}

void withdraw_marked(Environment& variables, const Words& marks) {
  for (const std::string& mark : marks) {
    const std::string name = mark.substr(0, mark.find('='));
    if (mark == mark_of(name, variables.get(name))) variables.unset(name);
  }
}

void activate(Environment& variables, const Words& program_folders,
              const std::vector<Setting>& settings, const Places& places) {
  const std::string earlier = variables.get(kGenerationVariable);
  withdraw_marked(variables, fields(variables.get(kMarksVariable), ":"));
  extend_path(variables, program_folders, places.prefix, earlier);
  Words marks;
  for (const Setting& setting : settings) {
    const bool overrules = setting.forced && earlier != places.prefix;
    if (!overrules && !variables.get(setting.name).empty()) continue;
    const std::optional<std::string> value = expand(setting.value, places);
    if (!value) continue;
    variables.set(setting.name, *value);
    marks.push_back(mark_of(setting.name, *value));
  }
  variables.set_list(kMarksVariable, marks);
  variables.set(kGenerationVariable, places.prefix);
}

void drop_foreign_python(Environment& variables, const std::string& root) {
  variables.unset("PYTHONHOME");
  const std::string given = variables.get("PYTHONPATH");
  Words entries = fields(given, ":");
  const auto is_foreign = [&](const std::string& entry) {
    const Words parts = fields(entry, "/");
    if (is_under(entry, root)) return false;
    return has(parts, "site-packages") || has(parts, "dist-packages") ||
           sys::exists(entry + "/lib-dynload");  // Another Python's standard library.
  };
  if (std::erase_if(entries, is_foreign) == 0) return;
  // An empty entry means the current folder.
  if (has(concat({":", given, ":"}), "::")) entries.emplace_back(".");
  variables.set_list("PYTHONPATH", entries);
}

void drop_rival_preloads(Environment& variables, const std::string& root) {
  Words entries = fields(variables.get("LD_PRELOAD"), ": ");
  if (entries.empty()) return;
  const Words ours = fields(sys::read_file(concat({root, "/", kSonamesFile})).value_or(""), "\n");
  const auto is_rival = [&](const std::string& entry) {
    // A bare name goes through the search path, where the generation comes first.
    if (!has(entry, "/")) return false;
    const Binary library(entry);
    if (!library || is_under(library.file().real_path(), root)) return false;
    const std::string soname = library.soname();
    return has(ours, soname.empty() ? name_of(entry) : soname);
  };
  if (std::erase_if(entries, is_rival) != 0) variables.set_list("LD_PRELOAD", entries);
}

}  // namespace envctl::launch
