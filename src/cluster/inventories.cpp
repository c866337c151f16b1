// Lists of what is installed: requirements.txt and the SBOM.

#include <set>

#include "base/json.hpp"
#include "base/url.hpp"
#include "cluster/exports.hpp"
#include "host/distributions.hpp"

namespace envctl::cluster {
namespace {

std::string pin(std::string_view name, std::string_view version) {
  return fmt::format("{}=={}", percent_encode(name), percent_encode(version, "+!"));
}

// Empty for a record that pip knows by its name and version.
std::string requirement_by_place(const Record& record, const Path& project) {
  if (record.source() == Source::git)
    return fmt::format("{} @ {}", record.name,
                       git_url(repository_url(record, project), percent_encode(record.git().commit),
                               percent_encode(record.subdirectory(), "/")));
  if (record.source() != Source::path) return "";
  const std::string url =
      contains(record.location(), "://")
          ? record.location()
          : "file://" + percent_encode(absolute_path(project / record.location()).native(), "/");
  return record.is_editable() ? "-e " + url : fmt::format("{} @ {}", record.name, url);
}

std::string package_url(const Record& record) {
  const std::string name =
      fmt::format("{}@{}", percent_encode(record.name), percent_encode(record.version.str()));
  if (record.source() == Source::pypi) return "pkg:pypi/" + name;
  if (record.source() != Source::conda_forge) return "pkg:generic/" + name;
  return fmt::format("pkg:conda/{}?build={}&channel=conda-forge", name,
                     percent_encode(record.build));
}

Json component_of(const Record& record, const Path& project) {
  Json component{{"type", "library"},
                 {"bom-ref", record.key()},
                 {"name", record.name},
                 {"version", record.version.str()},
                 {"scope", record.build_only ? "excluded" : "required"},
                 {"purl", package_url(record)}};
  // The hash of a tree is envctl's own, and no other tool could check it.
  if (!record.file.empty() && !record.sha256.empty())
    component["hashes"].push_back({{"alg", "SHA-256"}, {"content", record.sha256}});
  if (record.source() == Source::git) {
    component["externalReferences"].push_back(
        {{"type", "vcs"}, {"url", repository_url(record, project)}});
    component["pedigree"]["commits"].push_back(Json{{"uid", record.git().commit}});
  }
  component["properties"].push_back(
      {{"name", "envctl:source"}, {"value", source_name(record.source())}});
  if (!record.file.empty())
    component["properties"].push_back({{"name", "envctl:file"}, {"value", record.file}});
  return component;
}

std::set<std::string> dependencies_of(const Record& record, const Lock& lock) {
  std::set<std::string> keys;
  for (const Dependency& dependency : record.depends) {
    const Record* provider = lock.provider_of(dependency.requirement.name);
    if (provider != nullptr && provider != &record) keys.insert(provider->key());
  }
  return keys;
}

}  // namespace

// `user@host:path` is git's own form, and pip wants a URL.
std::string repository_url(const Record& record, const Path& project) {
  const std::string location = record.location();
  if (contains(location, "://")) return percent_encode(location, ":/@%+");
  const auto [host, path] = split_once(location, ":");
  if (!path.empty() && !contains(host, "/"))
    return percent_encode(fmt::format("ssh://{}/{}", host, path), ":/@");
  return "file://" + percent_encode(absolute_path(project / location).native(), "/");
}

// A lock does not say which conda packages are Python distributions; site-packages does.
std::string requirements_file(const Exported& environment) {
  const Lock& lock = environment.lock;
  const std::string python = lock.version_of("python").value_or(Version()).leading(2);
  std::map<std::string, std::string> lines;
  for (const auto& each : host::read_distributions(
           environment.generation.root / fmt::format("lib/python{}/site-packages", python)))
    lines[each.name] = pin(each.name, each.version);
  for (const Record& record : lock.packages) {
    std::string line = requirement_by_place(record, environment.project);
    if (!line.empty() && lines.contains(record.name)) lines[record.name] = std::move(line);
  }
  std::string text =
      fmt::format("# Written by `envctl export requirements`, for Python {}.\n", python);
  if (!lock.base.empty()) text += "# The packages of the base installation are not listed.\n";
  for (const envctl::Index& index : lock.request.indexes()) {
    using enum envctl::Index::Kind;
    const char* option = index.kind == find_links ? "-f"
                         : index.kind == main     ? "-i"
                                                  : "--extra-index-url";
    text += fmt::format("{} {}\n", option, index.url);
  }
  for (const auto& [name, line] : lines) text += line + "\n";
  return text;
}

std::string cyclonedx_sbom(const Exported& environment) {
  Json components = Json::array();
  Json dependencies = Json::array();
  for (const Record& record : environment.lock.packages) {
    components.push_back(component_of(record, environment.project));
    dependencies.push_back(
        {{"ref", record.key()}, {"dependsOn", dependencies_of(record, environment.lock)}});
  }
  Json metadata;
  metadata["tools"]["components"].push_back({{"type", "application"}, {"name", "envctl"}});
  metadata["component"] = {{"type", "application"}, {"name", environment.name}};
  return format_json({{"bomFormat", "CycloneDX"},
                      {"specVersion", "1.5"},
                      {"version", 1},
                      {"metadata", metadata},
                      {"components", components},
                      {"dependencies", dependencies}});
}

}  // namespace envctl::cluster
