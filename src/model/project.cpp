#include "model/project.hpp"

#include <chrono>

namespace envctl {
namespace {

std::vector<Requirement> read_ranges(const Toml& file, std::string_view key) {
  std::vector<Requirement> ranges;
  for (const Toml& item : file.items(key)) {
    const Requirement& range = ranges.emplace_back(item.as<Requirement>());
    if (range.url.empty() && range.extras.empty()) continue;
    throw item.error(fmt::format("`{}` holds only names and versions, not `{}`", key, range.str()))
        .hint("put a path, a URL or an extra in `packages`");
  }
  return ranges;
}

}  // namespace

Request Project::request() const {
  using Kind = Request::Kind;
  Request request;
  request.add(Kind::profile, profile);
  for (const Requirement& each : packages) request.add(Kind::package, each.str());
  for (const std::string& name : editable) request.add(Kind::editable, name);
  for (const Requirement& each : constraints) request.add(Kind::constraint, each.str());
  for (const Requirement& each : overrides) request.add(Kind::override, each.str());
  for (const Index& each : indexes) request.add(Kind::index, each.str());
  request.add(Kind::exclude_newer, exclude_newer);
  request.add(Kind::base, base);
  request.add(Kind::cuda_home, cuda_home);
  for (const std::string& folder : manifests) request.add(Kind::manifest, folder);
  for (const auto& [name, folder] : sources) request.add(Kind::source, name + "=" + folder);
  for (const auto& [name, settings] : builds) {
    for (const std::string& line : settings.lines()) request.add(Kind::build, name + " " + line);
  }
  request.add(Kind::portable, portable ? "" : "false");
  for (const Gpu gpu : target.gpus) request.add(Kind::gpu, gpu.str());
  request.add(Kind::driver, target.driver ? target.driver->str() : "");
  request.add(Kind::glibc, target.glibc ? target.glibc->str() : "");
  request.add(Kind::cpu, target.cpu);
  return request;
}

void require_day(std::string_view text) {
  const auto parts = split(text, '-');
  if (text.size() == 10 && parts.size() == 3 && parts[0].size() == 4 && parts[1].size() == 2) {
    const auto number = [&](size_t i) {
      return static_cast<int>(parse_number(parts[i]).value_or(0));
    };
    if (number(0) > 0 && (std::chrono::year(number(0)) / number(1) / number(2)).ok()) return;
  }
  throw Error("`{}` is not a date", text.substr(0, 40))
      .hint("write it as YYYY-MM-DD, such as 2024-06-30");
}

Project parse_project(std::string_view text, const Path& origin) {
  const Toml file = Toml::parse(text, origin.native());
  file.require_format(kProjectFormat);
  file.allow_only({"format", "profile", "packages", "editable", "base", "cuda-home", "manifests",
                   "sources", "portable", "target", "build", "constraints", "overrides", "indexes",
                   "exclude-newer"});
  Project project{.profile = normalize_name(trim(file.text("profile"))),
                  .packages = file.list<Requirement>("packages"),
                  .constraints = read_ranges(file, "constraints"),
                  .overrides = read_ranges(file, "overrides"),
                  .indexes = read_indexes(file),
                  .base = file.text("base"),
                  .cuda_home = file.text("cuda-home"),
                  .manifests = file.strings("manifests"),
                  .builds = read_build_settings(file),
                  .portable = file.boolean("portable", true)};
  for (const std::string& name : file.strings("editable")) {
    project.editable.push_back(normalize_name(name));
  }
  for (const auto& [name, folder] : file.string_map("sources")) {
    project.sources[normalize_name(name)] = folder;
  }
  if (const Toml* day = file.find("exclude-newer")) {
    project.exclude_newer = trim(day->text());
    with_context(day->place(), [&] { require_day(project.exclude_newer); });
  }
  if (const Toml* target = file.find("target")) project.target = read_target(*target);
  return project;
}

}  // namespace envctl
