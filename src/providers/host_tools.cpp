#include "providers/host_tools.hpp"

#include <set>

#include "base/files.hpp"
#include "base/process.hpp"
#include "launch/names.hpp"

namespace envctl::providers {
namespace {

// The first word of the program's answer that is a version with a dot, after `mark`.
std::optional<Version> version_told_by(const Path& program, const std::string& option,
                                       std::string_view mark = "") {
  const Outcome outcome = run({.argv = {program.native(), option}});
  for (const std::string_view word : split_words(outcome.out)) {
    if (!outcome.ok() || !word.starts_with(mark) || !contains(word, ".")) continue;
    if (auto version = Version::try_parse(word.substr(mark.size()))) return version;
  }
  return std::nullopt;
}

// Within `envctl run` or `shell`, PATH and CUDA_HOME name a generation's tools.
bool is_in_generation(const Path& program) {
  const auto generation = variable(std::string(launch::kGenerationVariable).c_str());
  return generation && program.native().starts_with(*generation + "/");
}

std::optional<Record> tool_record(const std::string& program, const std::string& option,
                                  const std::string& capability) {
  const auto path = find_program(program);
  if (!path || is_in_generation(*path)) return std::nullopt;
  const auto version = version_told_by(*path, option);
  if (!version) return std::nullopt;
  return Record{.name = "host-" + replace_all(program, "+", "x"),
                .version = *version,
                .origin = OnHost{path->native()},
                .provides = {{capability, *version}}};
}

std::optional<Record> compiler_record() {
  std::optional<Record> record = tool_record("g++", "-dumpfullversion", "gcc");
  if (!record) return std::nullopt;
  record->layout.variables = {{"CC", (Path(record->location()).parent_path() / "gcc").native()},
                              {"CXX", record->location()},
                              {"CUDAHOSTCXX", record->location()}};
  return record;
}

std::optional<Record> toolkit_record(const Path& home, const Manifest& manifest) {
  const Path nvcc = home / "bin/nvcc";
  const auto version = is_file(nvcc) ? version_told_by(nvcc, "--version", "V") : std::nullopt;
  const CudaRelease* release = version ? find_cuda_release(*version) : nullptr;
  if (release == nullptr) return std::nullopt;
  Record record{.name = "host-cuda",
                .version = *version,
                .origin = OnHost{nvcc.native()},
                .provides = {{"nvcc", *version}}};
  manifest.apply_rules(record);
  std::erase_if(record.depends, [](const Dependency& each) { return each.requirement.is_conda(); });
  record.constrains.push_back({Requirement::parse(fmt::format("gcc<{}", release->newest_gcc + 1)),
                               "its nvcc refuses a newer one"});
  record.layout.variables = {
      {"CUDA_HOME", home.native()}, {"CUDA_PATH", home.native()}, {"CUDACXX", nvcc.native()}};
  return record;
}

std::vector<Path> usual_toolkit_homes() {
  std::vector<Path> homes;
  if (const auto named = variable("CUDA_HOME")) homes.push_back(absolute_path(*named));
  if (const auto nvcc = find_program("nvcc")) homes.push_back(nvcc->parent_path().parent_path());
  for (const std::string& name : list_folder("/usr/local")) {
    if (name == "cuda" || name.starts_with("cuda-")) homes.emplace_back("/usr/local/" + name);
  }
  return homes;
}

}  // namespace

std::vector<Record> host_tools(const Manifest& manifest) {
  std::vector<Record> records;
  for (const auto& tool : {compiler_record(), tool_record("make", "--version", "conda::make")}) {
    if (tool) records.push_back(*tool);
  }
  std::set<Version> releases;
  for (const Path& home : usual_toolkit_homes()) {
    auto toolkit = is_in_generation(home / "bin") ? std::nullopt : toolkit_record(home, manifest);
    if (toolkit && releases.insert(toolkit->version).second) records.push_back(*std::move(toolkit));
  }
  return records;
}

Record site_toolkit(const Path& home, const Manifest& manifest) {
  if (auto record = toolkit_record(home, manifest)) return *std::move(record);
  throw Error("`{}` has no `bin/nvcc` of a CUDA release that envctl knows", home)
      .hint("set `cuda-home` in envctl.toml to what the site's CUDA module gives as CUDA_HOME");
}

}  // namespace envctl::providers
