#include "model/project.hpp"

namespace envctl {

Strings Project::request() const {
  Strings lines;
  const auto add = [&](std::string_view kind, std::string_view value) {
    if (!value.empty()) lines.push_back(fmt::format("{} {}", kind, value));
  };
  add("profile", profile);
  for (const Requirement& package : packages) add("package", package.str());
  for (const std::string& name : editable) add("editable", name);
  add("base", base);
  add("cuda-home", cuda_home);
  for (const std::string& folder : manifests) add("manifest", folder);
  for (const auto& [name, folder] : sources) add("source", name + "=" + folder);
  for (const auto& [name, settings] : builds) {
    for (const std::string& line : settings.lines()) add("build", name + " " + line);
  }
  add("portable", portable ? "" : "false");
  for (const Gpu gpu : target.gpus) add("gpu", gpu.str());
  add("driver", target.driver ? target.driver->str() : "");
  add("glibc", target.glibc ? target.glibc->str() : "");
  add("cpu", target.cpu);
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return lines;
}

Project parse_project(std::string_view text, const Path& origin) {
  const Toml file = Toml::parse(text, origin.native());
  file.require_format(kProjectFormat);
  file.allow_only({"format", "profile", "packages", "editable", "base", "cuda-home", "manifests",
                   "sources", "portable", "target", "build"});
  Project project{.profile = normalize_name(trim(file.text("profile"))),
                  .packages = file.list<Requirement>("packages"),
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
  if (const Toml* target = file.find("target")) project.target = read_target(*target);
  return project;
}

}  // namespace envctl
