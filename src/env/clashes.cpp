#include "env/clashes.hpp"

#include "launch/names.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

bool is_code(std::string_view path, const Node& node) {
  return path.ends_with(".py") || node.content == Node::Content::library ||
         path.starts_with(launch::kPythonLauncher);
}

// What lies beside a package in its repository, and gets into an archive by mistake; and manuals.
bool is_stray(std::string_view path, const Node& node, const std::string& site) {
  static const Strings kBesidePython{
      "__init__.py",  "conftest.py",   "noxfile.py",  "setup.py",    "test.py",      "tests.py",
      "benchmark/**", "benchmarks/**", "build/**",    "demo/**",     "demos/**",     "doc/**",
      "docs/**",      "example/**",    "examples/**", "licenses/**", "notebooks/**", "samples/**",
      "scripts/**",   "test/**",       "tests/**",    "tools/**",    "tutorials/**"};
  static const Strings kElsewhere{"*",
                                  "doc/**",
                                  "docs/**",
                                  "man/**",
                                  "share/doc/**",
                                  "share/info/**",
                                  "share/licenses/**",
                                  "share/man/**"};
  if (!launch::is_under(path, site)) return glob_match_any(kElsewhere, path);
  path.remove_prefix(std::min(path.size(), site.size() + 1));
  if (glob_match_any(kBesidePython, lower(path))) return true;
  return !contains(path, "/") && !is_code(path, node) && !path.ends_with(".pth");
}

// The lines of a module, less its docstring, blank lines and whole-line comments.
Strings statements_of(const Node& module) {
  Strings lines;
  std::string_view open_quote;
  const std::string text = module.read();
  for (const std::string_view whole : split_lines(text)) {
    std::string_view line = trim(whole);
    if (open_quote.empty() && lines.empty()) {
      for (const std::string_view quote : {R"(""")", "'''"}) {
        if (line.starts_with(quote)) open_quote = quote;
      }
      line.remove_prefix(open_quote.size());
    }
    if (!open_quote.empty()) {
      if (contains(line, open_quote)) open_quote = {};
    } else if (!line.empty() && !line.starts_with('#')) {
      lines.emplace_back(whole.substr(0, whole.find_last_not_of(" \t") + 1));
    }
  }
  return lines;
}

enum class Substance { nothing, namespace_only, code };

Substance substance_of(const Strings& statements) {
  static const Strings kDeclaring{"**extend_path**",
                                  "**declare_namespace**",
                                  "import pkgutil",
                                  "import pkg_resources",
                                  "try:",
                                  "except**:",
                                  "pass"};
  if (statements.empty()) return Substance::nothing;
  const bool only_declares = std::ranges::all_of(statements, [](const std::string& line) {
    return glob_match_any(kDeclaring, trim(split_once(line, "#").first));
  });
  return only_declares ? Substance::namespace_only : Substance::code;
}

// Conda installs a package after those that it needs, and some count on replacing their files.
bool may_replace(const Record& record, const Record& other) {
  const auto needs = [](const Record& first, const Record& second) {
    return contains(first.depends, second.key(),
                    [](const Dependency& each) { return each.requirement.name; });
  };
  return record.source() == Source::conda_forge && needs(record, other) && !needs(other, record);
}

// A module at the top of a wheel whose own code lies in a package, such as its build backend.
bool is_loose_module(const InstallPlan& plan, std::string_view path, const Record& owner) {
  const std::string_view file = launch::name_of(path);
  if (launch::folder_of(path) != plan.site() || !file.ends_with(".py")) return false;
  if (normalize_name(file.substr(0, file.rfind('.'))) == owner.name) return false;
  const auto package = std::ranges::find(plan.packages, &owner, &Package::record);
  return package != plan.packages.end() && package->files != nullptr &&
         std::ranges::any_of(package->files->members, [](const store::Member& each) {
           return glob_match("*/__init__.py", each.path);
         });
}

// A fork or another build keeps the name within its own, as `ultralytics-thop` does `thop`.
bool is_variant_of(const Record& record, const Record& other) {
  return record.source() != Source::conda_forge && record.name != other.name &&
         contains("-" + record.name + "-", "-" + other.name + "-");
}

void remove_bytecode_of(Tree& tree, const std::string& source) {
  for (const auto& [path, node] :
       tree.copy_below(joined(launch::folder_of(source), "__pycache__"))) {
    if (is_cached_bytecode(path) && source_of_bytecode(path) == source) tree.take(path);
  }
}

}  // namespace

bool Clashes::add(const std::string& path, const Node& node) {
  Tree& tree = plan_.tree;
  // Looking first would cost every file a search, and a clash is rare.
  try {
    tree.add(path, node);
    return true;
  } catch (const Error&) {
    const Node& theirs = *tree.find(path);
    if (theirs.owner == nullptr || theirs.kind == Node::Kind::folder) throw;
    if (!wins(path, node, theirs)) return false;
  }
  tree.replace(path, node);
  remove_bytecode_of(tree, path);
  return true;
}

bool Clashes::wins(const std::string& path, const Node& ours, const Node& theirs) {
  const bool is_first = ours.owner->key() < theirs.owner->key();
  if (is_stray(path, ours, plan_.site())) return is_first;
  const bool are_files = ours.kind != Node::Kind::symlink && theirs.kind != Node::Kind::symlink;
  if (are_files && path.ends_with(".py")) {
    const Strings our_code = statements_of(ours);
    const Strings their_code = statements_of(theirs);
    if (our_code == their_code) return is_first;
    const Substance our = substance_of(our_code);
    const Substance their = substance_of(their_code);
    if (launch::name_of(path) == "__init__.py" && std::min(our, their) != Substance::code) {
      return our == their ? is_first : our > their;
    }
  }
  const auto has_claim = [](const Node& one, const Node& other) {
    return may_replace(*one.owner, *other.owner) || is_variant_of(*one.owner, *other.owner);
  };
  bool won = has_claim(ours, theirs);
  if (!won && !has_claim(theirs, ours)) {
    const bool ours_is_loose = is_loose_module(plan_, path, *ours.owner);
    const bool theirs_is_loose = is_loose_module(plan_, path, *theirs.owner);
    if (!ours_is_loose && !theirs_is_loose && (is_code(path, ours) || is_code(path, theirs)))
      throw clash(path, theirs, ours);
    const auto merit = [&](const Node& node, bool is_loose, bool comes_first) {
      return std::tuple(!is_loose, contains(plan_.asked, node.owner->key()), comes_first);
    };
    won = merit(ours, ours_is_loose, is_first) > merit(theirs, theirs_is_loose, !is_first);
  }
  lost_[{(won ? ours : theirs).owner->label(), (won ? theirs : ours).owner->label()}].push_back(
      path);
  return won;
}

void Clashes::report(Reporter& reporter) const {
  for (const auto& [labels, paths] : lost_) {
    const std::string more =
        paths.size() > 1 ? fmt::format(" and {}", counted(paths.size() - 1, "other file")) : "";
    reporter.warn(
        fmt::format("{0} and {1} both install `{2}`{3}, with different contents; "
                    "the copy from {0} is used",
                    labels.first, labels.second, paths.front(), more));
  }
}

}  // namespace envctl::env
