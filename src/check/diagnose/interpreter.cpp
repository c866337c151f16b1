// Faults of the interpreter itself: it runs with another's libpython, or its packages were
// installed for another Python.
#include <algorithm>

#include "base/files.hpp"
#include "check/diagnose/context.hpp"
#include "check/python_imports.hpp"

namespace envctl::check {
namespace {

/// The path of the library of this name that was installed with the interpreter, or nothing.
std::string own_libpython(const Context& context, std::string_view soname) {
  const Path home = Path(context.subject.program).parent_path().parent_path();
  for (const Path& prefix : {home, context.subject.python.base_prefix}) {
    for (const std::string& folder : {std::string("lib"), context.loader.host().lib}) {
      const std::string path = (prefix / folder / std::string(soname)).string();
      const Library* file = prefix.empty() ? nullptr : context.elf_cache.open(path);
      if (file != nullptr && file->is_loadable()) return path;
    }
  }
  return "";
}

void check_libpython(const Context& context, const Loaded& loaded) {
  const Owners& owners = context.owners;
  const std::string path = own_libpython(context, loaded.file->soname());
  const Library* own = path.empty() ? nullptr : context.elf_cache.open(path);
  if (own == nullptr || own->bytes().size() == loaded.file->bytes().size()) return;
  Strings lines{fmt::format("the interpreter runs with {}, because {}", owners.describe(loaded),
                            owners.why_loaded(loaded, nullptr)),
                fmt::format("it hides the interpreter's own `{}`", path)};
  Need need = Need::expected;
  for (const Failure& failure : context.simulation.failures) {
    const auto& symbols = failure.fault.symbols;
    if (symbols.empty() || !own->defines(elf::Query(symbols[0].name))) continue;
    context.explained.insert(&failure);
    if (failure.need >= need) continue;
    need = failure.need;
    lines.resize(2);
    lines.push_back(fmt::format("{} needs `{}`, which only that one has",
                                owners.describe(*failure.fault.object), symbols[0].name));
  }
  std::string fix = owners.how_to_avoid(loaded);
  if (fix.empty()) fix = fmt::format("put `{}` first on LD_LIBRARY_PATH", Path(path).parent_path());
  context.report(Kind::shadowed_library, fix, need, loaded, lines, fix);
}

/// "3.10" for `x.cpython-310-x86_64-linux-gnu.so`, or nothing.
std::string python_of(const Binary& binary) {
  const std::string_view tag =
      split_once(split_once(binary.file_name(), ".cpython-").second, "-").first;
  return tag.size() < 2 ? "" : fmt::format("{}.{}", tag[0], tag.substr(1));
}

void check_module_tags(const Context& context) {
  const host::Python& python = context.subject.python;
  std::set<const Package*> fitting;
  std::set<std::string> fitting_modules;
  std::vector<const Binary*> others;
  for (const Binary& binary : context.inventory.binaries()) {
    if (binary.site == nullptr || binary.hidden || !binary.file->is_loadable()) continue;
    if (is_module(binary, python)) {
      fitting.insert(binary.package);
      fitting_modules.insert(module_name_of(binary.name));
    } else if (!python_of(binary).empty() && !binary.name.ends_with(python.extension_suffix) &&
               !glob_match_any(library_facts().optional_modules, binary.name)) {
      others.push_back(&binary);
    }
  }
  for (const Binary* binary : others) {
    const std::string module = module_name_of(binary->name);
    const Path source = binary->site->folder / (replace_all(module, ".", "/") + ".py");
    if (fitting_modules.contains(module) || is_file(source)) continue;
    // Packages carry copies of others, and speed-ups for the Pythons that have them.
    const Import import = context.sources.import_of(*binary);
    if (import != Import::eager && binary->package != nullptr && fitting.contains(binary->package))
      continue;
    const Site::Role role = binary->site->role;
    const bool certain =
        import != Import::guarded && role != Site::Role::checkout && role != Site::Role::base;
    const Owner owner = context.owners.of(binary->file);
    std::string fix = owner.name.empty() ? "build it again with this Python"
                                         : how_to_reinstall(context.subject, owner);
    if (role == Site::Role::foreign)
      fix = fmt::format("take `{}` off PYTHONPATH", binary->site->folder);
    context.findings.add(
        role == Site::Role::own ? owner.name : binary->site->folder.string(),
        make_finding(Kind::python_abi, certain ? Need::required : Need::optional, binary->path,
                     owner,
                     {fmt::format("{} was built for Python {}", context.owners.describe(*binary),
                                  python_of(*binary)),
                      fmt::format("this is Python {}, which will not find the module `{}`",
                                  python.version.leading(2), module)},
                     fix));
  }
}

/// A venv's `python` is a link, and what it leads to may have been upgraded since.
void check_venv_version(const Context& context) {
  const host::Python& python = context.subject.python;
  if (python.path.empty() || !is_file(python.prefix / "pyvenv.cfg")) return;
  const auto is_in_venv = [&](const Package& package) {
    return package.site->role == Site::Role::own && is_within(package.site->folder, python.prefix);
  };
  if (std::ranges::any_of(context.inventory.packages(), is_in_venv)) return;
  for (const std::string& name : list_folder(python.prefix / "lib")) {
    const Path site = python.prefix / "lib" / name / "site-packages";
    if (!name.starts_with("python") || host::read_distributions(site).empty()) continue;
    context.findings.add(
        site.string(),
        make_finding(
            Kind::python_abi, Need::required, site.string(), {},
            {fmt::format("the venv's packages are in `{}`, for Python {}", site, name.substr(6)),
             fmt::format("its interpreter is now Python {}, which does not look there",
                         python.version.leading(2))},
            fmt::format("make the venv again, or link its `bin/python` to a `{}`", name)));
  }
}

}  // namespace

void diagnose_interpreter(const Context& context) {
  for (const Loaded* object : context.simulation.process.global) {
    if (object->file->soname().starts_with("libpython3.")) check_libpython(context, *object);
  }
  check_module_tags(context);
  check_venv_version(context);
}

}  // namespace envctl::check
