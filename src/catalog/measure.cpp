#include "catalog/measure.hpp"

#include <set>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "elf/fatbin.hpp"
#include "elf/object.hpp"
#include "manifest/libraries.hpp"
#include "spec/marker.hpp"

namespace envctl::catalog {
namespace {

struct ApiLevel {
  Version version;
  std::set<std::string> symbols;  // Those that are new in it.
};

struct Measurements {
  std::set<std::string> sonames;
  // Of the largest binary that has any. Smaller ones may serve GPUs that the package does not:
  // torch 2.10 has kernels for sm_50 in its linear algebra library alone.
  std::set<GpuCode> gpu_code;
  size_t gpu_binary_size = 0;
  std::optional<Version> glibc;
  std::string cuda_runtime;  // The soname that is needed.
  std::optional<int> abi_given;
  std::optional<int> abi_needed;
  std::map<std::string, ApiLevel> apis_given;
  std::map<std::string, ApiLevel> apis_needed;
};

// Only a library that other packages can bind to has a soname worth guarding: not a module, a stub,
// a compiler's own copy, or one that auditwheel renamed by its hash.
bool is_public(const Record& record, std::string_view path, std::string_view soname) {
  if (!soname.starts_with("lib") || contains(path, "/stubs/") || contains(path, ".libs/") ||
      glob_match("*-????????.*so*", soname)) {
    return false;
  }
  return record.source() != Source::conda_forge || glob_match("lib/*", path) ||
         glob_match("targets/*/lib/*", path);
}

// In mangled names, the new std::string is in namespace __cxx11 and the old is abbreviated `Ss`.
std::optional<int> string_abi_of(const std::vector<elf::Symbol>& symbols) {
  std::optional<int> abi;
  for (const elf::Symbol& symbol : symbols) {
    if (!symbol.name.starts_with("_ZN3c10")) continue;
    if (contains(symbol.name, "__cxx11")) return 1;
    if (contains(symbol.name, "RKSs")) abi = 0;
  }
  return abi;
}

void raise_level(std::map<std::string, ApiLevel>& levels, const ApiHistory& api,
                 const std::vector<elf::Symbol>& symbols) {
  for (const elf::Symbol& symbol : symbols) {
    const auto since = api.since.find(symbol.name);
    if (since == api.since.end()) continue;
    ApiLevel& level = levels[api.capability + "-api"];
    if (since->second > level.version) level = {since->second, {}};
    if (since->second == level.version) level.symbols.insert("`" + since->first + "`");
  }
}

std::vector<elf::Symbol> required_imports(const elf::Object& object) {
  std::vector<elf::Symbol> imports = object.imports();
  std::erase_if(imports, [](const elf::Symbol& symbol) { return symbol.weak; });
  return imports;
}

void measure_object(Measurements& found, const elf::Object& object) {
  const LibraryFacts& facts = library_facts();
  for (const elf::VersionNeed& need : object.version_needs()) {
    const auto version = Version::try_parse(split_once(need.version, "GLIBC_").second);
    if (version && !need.weak && (!found.glibc || *version > *found.glibc)) found.glibc = version;
  }
  for (const std::string_view needed : object.needed()) {
    if (glob_match_any(facts.cuda_runtime, needed)) found.cuda_runtime = needed;
  }
  if (object.soname() == facts.string_abi) found.abi_given = string_abi_of(object.exports());
  if (contains(object.needed(), facts.string_abi) && !found.abi_needed) {
    found.abi_needed = string_abi_of(object.imports());
  }
  for (const ApiHistory& api : facts.apis) {
    if (object.soname() == api.soname) raise_level(found.apis_given, api, object.exports());
    if (contains(object.needed(), api.soname))
      raise_level(found.apis_needed, api, required_imports(object));
  }
}

void measure_gpu_code(Measurements& found, const Path& file) {
  const std::vector<elf::GpuImage> images = elf::gpu_images_of_file(file);
  if (images.empty()) return;
  found.gpu_binary_size = fs::file_size(file);
  found.gpu_code.clear();
  for (const elf::GpuImage& image : images) found.gpu_code.insert(image.code);
}

void record_measurements(Record& record, const Measurements& found) {
  record.sonames.assign(found.sonames.begin(), found.sonames.end());
  record.gpu_code.assign(found.gpu_code.begin(), found.gpu_code.end());
  record.glibc = found.glibc;
  const auto cuda = Version::try_parse(split_once(found.cuda_runtime, ".so.").second);
  if (cuda && !contains(found.cuda_runtime, "-")) {  // A renamed copy is the wheel's own.
    record.depends.push_back({Requirement::parse(fmt::format("cuda=={}.*", cuda->part(0))),
                              fmt::format("it links to `{}`", found.cuda_runtime)});
  }
  if (found.abi_given) {
    record.provides.push_back(Capability::parse(fmt::format("cxx-abi {}", *found.abi_given)));
  } else if (found.abi_needed) {
    record.depends.push_back({Requirement::parse(fmt::format("cxx-abi=={}", *found.abi_needed)),
                              "it was compiled with that C++ string ABI"});
  }
  for (const auto& [name, level] : found.apis_given)
    record.provides.push_back({name, level.version});
  for (const auto& [name, level] : found.apis_needed) {
    if (found.apis_given.contains(name)) continue;
    record.depends.push_back({Requirement::parse(fmt::format("{}>={}", name, level.version.str())),
                              fmt::format("it calls {}", fmt::join(level.symbols, ", "))});
  }
}

std::optional<Version> stated_version(std::string_view text, std::string_view label) {
  for (const std::string_view line : split_lines(text)) {
    const size_t quote = line.find_first_of("'\"");
    if (!line.starts_with(label) || quote == std::string_view::npos) continue;
    return Version::try_parse(split_once(line.substr(quote + 1), line.substr(quote, 1)).first);
  }
  return std::nullopt;
}

bool can_apply(const Requirement& requirement, const Strings& extras, Arch arch) {
  if (requirement.marker.empty()) return true;
  const std::set<std::string> named = extras_in(requirement.marker);
  for (int minor = 8; minor <= 20; ++minor) {
    const Interpreter python{Version::parse(fmt::format("3.{}", minor)), arch};
    const auto holds = [&](const std::string& extra) {
      return contains(extras, extra) && marker_holds(requirement.marker, python, extra);
    };
    if (std::ranges::any_of(named, holds) || marker_holds(requirement.marker, python)) return true;
  }
  return false;
}

// Conda's `pytorch` is pip's `torch`. Conda knows nothing of extras, so those come from here too.
void add_distributions(Record& record, const store::Entry& entry) {
  for (const store::Member& member : entry.members) {
    const auto [site, name] = split_once(member.path, "site-packages/");
    if (!(site.empty() || glob_match("lib/python*/", site)) ||
        !(glob_match("*.dist-info/METADATA", name) || glob_match("*.egg-info/PKG-INFO", name))) {
      continue;
    }
    const auto metadata = WheelMetadata::parse(read_file(entry.root / member.path));
    if (contains(record.provides, metadata.name, &Capability::name)) continue;
    // Builds from a git tree carry a suffix, such as 2.5.1.post303, that pins on PyPI do not
    // expect.
    const bool same_release = metadata.version.shares_release(record.version, 3);
    record.provides.push_back({metadata.name, same_release ? record.version : metadata.version});
    for (Dependency& each : wheel_dependencies(record.file, metadata, record.arch)) {
      if (contains(each.requirement.marker, "extra")) record.depends.push_back(std::move(each));
    }
  }
}

}  // namespace

void measure_binaries(Record& record, const Path& root, const Strings& files) {
  Measurements found;
  for (const std::string& name : files) {
    const MappedFile file(root / name);
    if (!elf::has_magic(file.bytes())) continue;
    with_context(fmt::format("cannot measure `{}` of {}", name, record.label()), [&] {
      const elf::Object object(file.bytes(), record.arch);
      if (object.kind() == elf::Kind::foreign) return;
      measure_object(found, object);
      if (is_public(record, name, object.soname())) found.sonames.emplace(object.soname());
      if (file.bytes().size() > found.gpu_binary_size) measure_gpu_code(found, root / name);
    });
  }
  record_measurements(record, found);
}

void read_statements(Record& record, const Manifest& manifest, const Path& site) {
  for (const Statement& statement : manifest.statements) {
    if (record.version_as(statement.package) == nullptr) continue;
    const std::string text = read_file_if_exists(site / statement.file).value_or("");
    if (const auto version = stated_version(text, statement.label)) {
      const std::string spec = replace_all(statement.depends, "{version}", version->str());
      const Requirement stated = Requirement::parse(spec);
      // What a package states is more exact than what was measured.
      std::erase_if(record.depends,
                    [&](const Dependency& each) { return each.requirement.name == stated.name; });
      record.depends.push_back({stated, statement.reason});
    }
  }
}

void measure_entry(Record& record, const Manifest& manifest, const store::Entry& entry) {
  using Content = store::Member::Content;
  const bool conda = record.source() == Source::conda_forge;
  if (conda) with_context(record.file, [&] { add_distributions(record, entry); });
  Strings binaries;
  Path site = entry.root;
  for (const store::Member& member : entry.members) {
    if (conda && member.path.starts_with("info/")) continue;
    if (member.type == store::Member::Type::file) ++record.file_count;
    record.installed_size += member.size;
    // To this node's store, the other architecture's binaries are data.
    if (member.content == Content::library || member.content == Content::program ||
        (record.arch != kHostArch && member.type == store::Member::Type::file)) {
      binaries.push_back(member.path);
    }
    if (conda && glob_match("lib/python*/site-packages/*/*", member.path)) {
      site = entry.root / Path(member.path).parent_path().parent_path();
    }
  }
  measure_binaries(record, entry.root, binaries);
  read_statements(record, manifest, site);
}

WheelMetadata metadata_of_wheel(const store::Entry& wheel) {
  return WheelMetadata::parse(read_file(wheel.root / store::dist_info_of(wheel) / "METADATA"));
}

std::vector<Dependency> wheel_dependencies(const std::string& file, const WheelMetadata& metadata,
                                           Arch arch) {
  std::vector<Dependency> dependencies;
  std::string pythons;
  if (file.ends_with(".whl")) {
    const WheelName wheel = WheelName::parse(file);
    wheel.require_platform(arch, file);
    pythons = wheel.python_range();
  }
  if (!pythons.starts_with("==") && !contains(pythons, "|"))
    pythons += "," + metadata.requires_python;
  dependencies.push_back(
      {Requirement{.name = "python", .versions = Specifier::parse(pythons)}, ""});
  for (const std::string& text : metadata.requires_dist) {
    try {
      Requirement requirement = Requirement::parse(text);
      // A pure wheel's record serves every architecture.
      const auto applies = [&](Arch each) {
        return (each == arch || file.ends_with("-any.whl")) &&
               can_apply(requirement, metadata.extras, each);
      };
      if (std::ranges::any_of(kArchs, applies))
        dependencies.push_back({std::move(requirement), ""});
    } catch (Error& error) {
      // Old packages have malformed lines under extras that nobody asks for.
      if (contains(text, "extra")) continue;
      error.add_context(file);
      throw;
    }
  }
  return dependencies;
}

}  // namespace envctl::catalog
