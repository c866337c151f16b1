#include "interop/found_lists.hpp"

#include "base/files.hpp"
#include "launch/words.hpp"

namespace envctl {
namespace {

bool has_line(const Path& file, std::string_view start) {
  return is_file(file) && contains("\n" + read_text(file), fmt::format("\n{}", start));
}

bool is_package(const Path& folder) {
  const Path pyproject = folder / "pyproject.toml";
  if (has_line(pyproject, "package-mode = false") || has_line(pyproject, "package = false"))
    return false;
  const bool is_named = has_line(pyproject, "[project]") || has_line(pyproject, "[tool.poetry]");
  return (is_named && has_line(pyproject, "[build-system]")) ||
         has_line(folder / "setup.cfg", "[options]") ||
         (is_file(folder / "setup.py") && contains(read_text(folder / "setup.py"), "setup("));
}

using Ranges = std::map<std::string, Specifier>;

Ranges ranges_in(const Path& file, const ListContext& context) {
  Reporter quiet;
  Ranges ranges;
  for (const PackageList::Item& item :
       read_package_lists({file.native()}, {}, {context.manifest, true, quiet}, true).items) {
    if (contains(item.text, "/") || item.editable) continue;
    const Requirement wanted =
        with_context(item.place, [&] { return Requirement::parse(item.text); });
    if (wanted.name != "python" && !wanted.is_conda()) ranges[wanted.name] = wanted.versions;
  }
  return ranges;
}

// Two lists of one environment have no pin that the other rules out. They have most of the shorter
// one in common, unless they are known to be its parts.
bool agree(const Ranges& one, const Ranges& other, bool are_parts) {
  const auto rules_out = [](const Specifier& range, const Specifier& pin) {
    const auto version =
        Version::try_parse(replace_all(split_once(pin.str(), "==").second, ".*", ""));
    return version && !range.contains(*version);
  };
  size_t common = 0;
  for (const auto& [name, range] : one) {
    const auto theirs = other.find(name);
    if (theirs == other.end()) continue;
    if (rules_out(range, theirs->second) &&
        (rules_out(theirs->second, range) || !range.str().starts_with("==")))
      return false;
    if (rules_out(theirs->second, range) && !theirs->second.str().starts_with("==")) return false;
    ++common;
  }
  return are_parts || 2 * common >= std::min(one.size(), other.size());
}

// It may list the environment, and is not for developers or for another kind of machine.
bool is_main_list(const Path& file, const Strings& patterns) {
  static const Strings kOthers{"*dev*", "*doc*",  "*test*",    "*lint*", "*optional*",
                               "*tpu*", "*rocm*", "*windows*", "*macos*"};
  const std::string name = file.filename().native();
  return glob_match_any(patterns, name) && !glob_match_any(kOthers, name) && is_file(file) &&
         (!contains(name, ".y") || has_line(file, "dependencies:"));
}

// Several in that directory are parts or variants, and only the user can choose.
Strings sole_list_below(const Path& folder) {
  Strings found;
  for (const std::string& name : list_folder(folder / "requirements")) {
    if (is_main_list(folder / "requirements" / name, {"*.txt"}))
      found.push_back("requirements/" + name);
  }
  return found.size() == 1 ? found : Strings();
}

}  // namespace

Strings lists_in(const Path& folder) {
  Strings usual, others;
  for (const std::string& name : list_folder(folder)) {
    if (contains(Strings{"requirements.txt", "environment.yml", "environment.yaml"}, name)) {
      if (is_file(folder / name)) usual.push_back(name);
    } else if (is_main_list(folder / name, {"*requirement*.txt", "env*.yml", "env*.yaml",
                                            "conda*.yml", "conda*.yaml", "pylock.toml"})) {
      others.push_back(name);
    }
  }
  if (has_line(folder / "pyproject.toml", "[project]") ||
      has_line(folder / "pyproject.toml", "[tool.poetry"))
    usual.emplace_back("pyproject.toml");
  if (usual.empty()) usual = std::move(others);
  if (is_package(folder)) usual.emplace_back(".");
  return usual.empty() && is_folder(folder / "requirements") ? sole_list_below(folder) : usual;
}

SetupNotes::SetupNotes(const Path& folder) {
  for (const char* name : {"README.md", "INSTALL.md", "install.sh", "setup.sh",
                           "scripts/install.sh", "scripts/setup.sh"}) {
    text_ += replace_all(decode_text(read_if_readable(folder / name)), "\\\n", " ") + "\n";
  }
  text_ = replace_all(text_, "\u00a0", " ");
}

bool SetupNotes::installs(const std::string& package) const {
  for (const std::string_view line : split_lines(text_)) {
    const auto [program, rest] = split_once(split_once(line, " #").first, " install ");
    const auto words = split_words(rest);
    const auto may_name_a_source = [](std::string_view word) {
      return contains(word, "/") || (word.starts_with('-') && word != "-U" && word != "--upgrade");
    };
    if (!glob_match_any(Strings{"pip", "pip3", "$ pip", "uv pip", "python* -m pip"},
                        trim(program)) ||
        std::ranges::any_of(words, may_name_a_source))
      continue;
    for (std::string_view word : words) {
      word.remove_prefix(word.starts_with('"') || word.starts_with('\'') ? 1 : 0);
      if (normalize_name(word.substr(0, word.find_first_of("[<>=!~\"'"))) == package) return true;
    }
  }
  return false;
}

std::optional<Version> SetupNotes::version_of(const std::string& package) const {
  for (const std::string& word : launch::fields(text_, " \t\n`'\"(),")) {
    const auto [name, version] = split_once(word, "==");
    if (!version.empty() && normalize_name(name) == package) return Version::try_parse(version);
  }
  return std::nullopt;
}

bool has_inline_list(const Path& program) {
  return has_line(program, "# /// script");
}

Strings choose_lists(const Path& folder, const Strings& programs, const PyprojectParts& parts,
                     const ListContext& context) {
  Strings names;
  for (const std::string& each : programs) {
    if (has_inline_list(folder / each)) names.push_back(each);
  }
  if (!names.empty() && parts.empty()) return names;
  names = lists_in(folder);
  // Naming a part of one list chooses that list.
  if (!parts.empty())
    std::erase_if(names,
                  [](const std::string& each) { return each != "pyproject.toml" && each != "."; });
  Strings files = names;
  std::erase(files, ".");
  const SetupNotes notes(folder);
  for (auto one = files.begin(); one != files.end(); ++one) {
    for (auto other = files.begin(); other != one; ++other) {
      // Such as those for the CPU and for a GPU.
      const bool are_variants = Path(*one).extension() == Path(*other).extension();
      if (!are_variants &&
          agree(ranges_in(folder / *one, context), ranges_in(folder / *other, context),
                notes.names(*one) && notes.names(*other)))
        continue;
      throw Error("`{}` and `{}` do not list the same environment", *other, *one)
          .hint("choose with `-r FILE`")
          .usage();
    }
  }
  if (!names.empty() && is_file(folder / ".python-version")) names.emplace_back(".python-version");
  return names;
}

}  // namespace envctl
