#include "manifest/record.hpp"

#include <array>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "spec/target.hpp"

namespace envctl {
namespace {

constexpr std::array<std::string_view, 6> kSources{"pypi", "conda-forge", "git",
                                                   "path", "base",        "group"};
constexpr std::array<std::string_view, 3> kEvidence{"solved", "built", "ran on a GPU"};

template <typename Enum>
Enum read_choice(const Toml& value, std::span<const std::string_view> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (lower(names[i]) == lower(value.text())) return static_cast<Enum>(i);
  }
  throw value.error(fmt::format("unknown {} `{}`", value.key(), value.text()))
      .hint("write one of: {}", fmt::join(names, ", "));
}

// Names become paths and clients' arguments, and a lock may come from anyone.
bool is_plain(const std::string& text) {
  return is_contained(text) && !text.starts_with('-') &&
         text.find_first_of("/ \t\r\n") == std::string::npos;
}

PrebuiltWheel read_prebuilt_wheel(const Toml& table) {
  table.allow_only({"url", "file", "sha256"});
  PrebuiltWheel wheel{table.at("url").text(), table.at("file").text(), table.at("sha256").text()};
  if (is_plain(wheel.file) && is_sha256(wheel.sha256)) return wheel;
  throw table.error("a prebuilt wheel needs a bare `file` name and a `sha256` of 64 hex digits")
      .hint("let `envctl update` write it");
}

Origin read_origin(const Toml& table) {
  const std::string location = table.text("location");
  switch (read_choice<Source>(table.at("source"), kSources)) {
    case Source::pypi:
      return PypiFile();
    case Source::conda_forge:
      return CondaFile();
    case Source::git:
      return GitTree{location, table.text("revision"), table.text("commit"),
                     table.string_map("submodules")};
    case Source::path:
      return LocalPath{location, table.boolean("editable")};
    case Source::base:
      return OnHost{location};
    default:
      return Bundle();
  }
}

void validate(const Record& record, const Toml& table) {
  if (!is_plain(record.name)) {
    throw table.at("name").error("`name` is not a package's name").hint("correct it");
  }
  // Markers and paths are worked out from Python's version, and a stand-in has none.
  if (contains(record.replaces, "python")) {
    throw table.at("replaces")
        .error("nothing can replace `python`")
        .hint("write `provides = [\"python 3.12.1\"]`");
  }
  const bool downloaded = record.source() == Source::pypi || record.source() == Source::conda_forge;
  if ((downloaded || !record.file.empty()) && !is_plain(record.file)) {
    throw table.at("file").error("`file` must be a bare file name").hint("leave out any directory");
  }
  if ((downloaded || !record.sha256.empty()) && !is_sha256(record.sha256)) {
    throw table.at("sha256")
        .error("`sha256` must be 64 hex digits")
        .hint("let `envctl manifest add` write the record");
  }
}

}  // namespace

std::string_view source_name(Source source) {
  return kSources.at(static_cast<size_t>(source));
}

std::string_view evidence_name(Evidence evidence) {
  return kEvidence.at(static_cast<size_t>(evidence));
}

std::optional<Evidence> read_evidence(const Toml& table) {
  const Toml* value = table.find("evidence");
  return value != nullptr ? std::optional(read_choice<Evidence>(*value, kEvidence)) : std::nullopt;
}

Capability Capability::parse(std::string_view text) {
  const auto words = split_words(text);
  if (words.size() != 2) {
    throw Error("`{}` is not a capability", text).hint("write a name and a version: `nccl 2.19`");
  }
  return {Requirement::parse(words[0]).name, Version::parse(words[1])};
}

std::string Capability::str() const {
  return fmt::format("{} {}", name, version.str());
}

std::vector<Dependency> read_dependencies(const Toml& table, std::string_view key) {
  std::vector<Dependency> dependencies;
  for (const Toml& item : table.items(key)) {
    if (item.is_table()) {
      item.allow_only({"spec", "reason"});
      dependencies.push_back({item.at("spec").as<Requirement>(), item.text("reason")});
    } else {
      dependencies.push_back({item.as<Requirement>(), ""});
    }
  }
  return dependencies;
}

Strings dependency_items(const std::vector<Dependency>& dependencies) {
  Strings items;
  for (const auto& [requirement, reason, scope] : dependencies) {
    items.push_back(reason.empty()
                        ? toml_string(requirement.str())
                        : toml_inline_table({{"spec", requirement.str()}, {"reason", reason}}));
  }
  return items;
}

std::string Record::location() const {
  if (const auto* tree = std::get_if<GitTree>(&origin)) return tree->url;
  if (const auto* local = std::get_if<LocalPath>(&origin)) return local->path;
  const auto* host = std::get_if<OnHost>(&origin);
  return host != nullptr ? host->program : "";
}

std::string Record::key() const {
  return source() == Source::conda_forge ? fmt::format("{}{}", kCondaPrefix, name) : name;
}

std::string Record::label() const {
  return fmt::format("{} {}", name, version.str());
}

std::string Record::subdirectory() const {
  return outside && recipe && !recipe->steps.empty() ? recipe->steps.front().folder : "";
}

const Version* Record::version_as(std::string_view capability) const {
  for (const Capability& each : provides) {
    if (each.name == capability) return &each.version;
  }
  const bool conda = capability.starts_with(kCondaPrefix);
  if (conda) capability.remove_prefix(kCondaPrefix.size());
  return conda == (source() == Source::conda_forge) && capability == name ? &version : nullptr;
}

bool Record::satisfies(const Requirement& requirement) const {
  if (contains(replaces, requirement.name)) return true;
  const Version* offered = version_as(requirement.name);
  // A container's torch calls itself 2.1.0a0+abc, and is meant as 2.1.0.
  if (offered != nullptr && source() == Source::base && offered->is_prerelease() &&
      requirement.versions.contains(Version::parse(offered->leading(3)))) {
    return true;
  }
  // Only conda's own packages have builds to choose among; a stand-in passes for any.
  return offered != nullptr && requirement.versions.contains(*offered) &&
         (requirement.build.empty() || offered != &version || glob_match(requirement.build, build));
}

bool Record::suits(Arch wanted) const {
  if (arch == wanted) return true;
  if (arch != Arch::x86_64 || source() == Source::conda_forge) return false;
  return !is_wheel() || file.ends_with("-any.whl");
}

std::vector<Capability> Record::distributions() const {
  if (source() != Source::conda_forge) {
    // A base's Python and compilers are programs.
    const bool is_program = source() == Source::base && (name == "python" || !location().empty());
    if (source() == Source::group || is_program) return {};
    return {{name, version}};
  }
  return needs("conda::python") ? provides : std::vector<Capability>();
}

bool Record::needs(std::string_view package) const {
  return std::ranges::any_of(depends, [&](const Dependency& each) {
    return each.requirement.name == package && !contains(each.requirement.marker, "extra");
  });
}

bool same_identity(const Record& a, const Record& b) {
  return a.file == b.file && a.name == b.name && a.source() == b.source() && a.build == b.build &&
         a.version.str() == b.version.str();
}

Record read_record(const Toml& table) {
  table.allow_only({"name",     "version",    "build",          "source",     "file",
                    "sha256",   "size",       "installed-size", "file-count", "location",
                    "revision", "commit",     "submodules",     "editable",   "build-only",
                    "depends",  "constrains", "provides",       "replaces",   "sonames",
                    "glibc",    "gpu-code",   "layout",         "recipe",     "evidence",
                    "notice",   "on-request", "outside",        "prebuilt",   "covers",
                    "wheels",   "arch"});
  Record record{.name = table.at("name").text(),
                .version = table.at("version").as<Version>(),
                .build = table.text("build"),
                .origin = read_origin(table),
                .arch = read_arch(table).value_or(Arch::x86_64),
                .file = table.text("file"),
                .sha256 = lower(table.text("sha256")),
                .size = table.number("size"),
                .installed_size = table.number("installed-size"),
                .file_count = table.number("file-count"),
                .build_only = table.boolean("build-only"),
                .on_request = table.boolean("on-request"),
                .outside = table.boolean("outside"),
                .depends = read_dependencies(table, "depends"),
                .constrains = read_dependencies(table, "constrains"),
                .provides = table.list<Capability>("provides"),
                .replaces = table.strings("replaces"),
                .sonames = table.strings("sonames"),
                .glibc = table.optional<Version>("glibc"),
                .gpu_code = table.list<GpuCode>("gpu-code"),
                .covers = table.optional<Specifier>("covers"),
                .evidence = read_evidence(table),
                .notice = table.text("notice")};
  if (record.source() != Source::conda_forge) record.name = normalize_name(record.name);
  if (const Toml* layout = table.find("layout")) record.layout = read_layout(*layout);
  if (const Toml* recipe = table.find("recipe")) record.recipe = read_recipe(*recipe);
  if (const Toml* wheel = table.find("prebuilt")) record.prebuilt = read_prebuilt_wheel(*wheel);
  validate(record, table);
  return record;
}

void write_record(TomlWriter& out, const Record& record, const Strings& wheels) {
  const GitTree tree = record.source() == Source::git ? record.git() : GitTree();
  out.array_table("package")
      .text("name", record.name)
      .text("version", record.version.str())
      .text("build", record.build)
      .text("source", source_name(record.source()))
      .text("arch", stored_name(record.arch))
      .text("file", record.file)
      .text("sha256", record.sha256)
      .number("size", record.size)
      .number("installed-size", record.installed_size)
      .number("file-count", record.file_count)
      .text("location", record.location())
      .text("revision", tree.revision)
      .text("commit", tree.commit)
      .string_map("submodules", tree.submodules)
      .flag("editable", record.is_editable())
      .flag("build-only", record.build_only)
      .flag("on-request", record.on_request)
      .flag("outside", record.outside)
      .list("depends", dependency_items(record.depends))
      .list("constrains", dependency_items(record.constrains))
      .strings("provides", to_strings(record.provides))
      .strings("replaces", record.replaces)
      .strings("sonames", record.sonames)
      .text("glibc", record.glibc ? record.glibc->str() : "")
      .strings("gpu-code", to_strings(record.gpu_code))
      .text("evidence", record.evidence ? evidence_name(*record.evidence) : "")
      .text("notice", record.notice)
      .list("wheels", wheels);
  if (record.layout != Layout()) write_layout(out, "package.layout", record.layout);
  if (const auto& wheel = record.prebuilt) {
    out.table("package.prebuilt")
        .text("url", wheel->url)
        .text("file", wheel->file)
        .text("sha256", wheel->sha256);
  }
  if (record.recipe) write_recipe(out, "package.recipe", *record.recipe);
}

}  // namespace envctl
