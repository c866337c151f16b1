#include "interop/found_lists.hpp"

#include "base/files.hpp"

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

// Two lists of one environment have most of the shorter one in common, and no pin that the other
// rules out.
bool agree(const Ranges& one, const Ranges& other) {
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
  return 2 * common >= std::min(one.size(), other.size());
}

}  // namespace

Strings lists_in(const Path& folder) {
  Strings usual, others;
  for (const std::string& name : list_folder(folder)) {
    if (!is_file(folder / name)) continue;
    if (glob_match_any(Strings{"requirements.txt", "environment.yml", "environment.yaml"}, name)) {
      usual.push_back(name);
    } else if (glob_match_any(Strings{"requirement*.txt", "env*.yml", "env*.yaml", "conda*.yml",
                                      "conda*.yaml", "pylock.toml"},
                              name) &&
               !glob_match_any(Strings{"*dev*", "*doc*", "*test*", "*lint*", "*optional*"}, name) &&
               (!contains(name, ".y") || has_line(folder / name, "dependencies:"))) {
      others.push_back(name);
    }
  }
  if (has_line(folder / "pyproject.toml", "[project]") ||
      has_line(folder / "pyproject.toml", "[tool.poetry"))
    usual.emplace_back("pyproject.toml");
  if (usual.empty()) usual = std::move(others);
  if (is_package(folder)) usual.emplace_back(".");
  return usual;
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
  for (auto one = files.begin(); one != files.end(); ++one) {
    for (auto other = files.begin(); other != one; ++other) {
      // Such as those for the CPU and for a GPU.
      const bool are_variants = Path(*one).extension() == Path(*other).extension();
      if (!are_variants &&
          agree(ranges_in(folder / *one, context), ranges_in(folder / *other, context)))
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
