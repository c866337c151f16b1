// What packages look for only when they run: a build for this CUDA or torch, GPU libraries that
// they open by name, and programs such as a compiler.
#include <algorithm>

#include "check/diagnose/context.hpp"

namespace envctl::check {
namespace {

void report_missing_variant(const Context& context, const MissingVariant& missing) {
  const Owner owner = context.owners.of(missing.example->file);
  const VariantSelector& selector = *missing.selector;
  Finding finding = make_finding(
      Kind::missing_variant, Need::expected, missing.example->path, owner,
      {fmt::format("{} has no build for {} {}", owner.label(), selector.title, missing.wanted),
       fmt::format("it has files such as `{}` only for {}", missing.example->name,
                   fmt::join(missing.offered, ", "))},
      fmt::format("{}, or install a `{}` that it has a build for",
                  context.subject.is_generation()
                      ? fmt::format("ask for a newer `{}`", owner.name)
                      : fmt::format("run `pip install --upgrade {}`", owner.name),
                  selector.package));
  finding.culprit = selector.package;
  context.findings.add(owner.name, std::move(finding));
}

void check_gpu_libraries(const Context& context, const Package& package, const Strings& opens) {
  Strings lacked;
  const Binary* other = nullptr;
  for (const std::string& name : opens) {
    Process process = context.simulation.process;
    if (!context.inventory.copies_of(name).empty() ||
        context.loader.map(process, name).root != nullptr)
      continue;
    const Binary* release = other == nullptr ? context.inventory.other_release_of(name) : nullptr;
    lacked.insert(release != nullptr ? lacked.begin() : lacked.end(), name);
    if (release != nullptr) other = release;
  }
  // With no GPU known and no CUDA installed, it is meant for the CPU.
  if (lacked.empty() || (other == nullptr && context.subject.target.gpus.empty())) return;
  const Owner owner = context.owners.of(package);
  Finding finding = make_finding(
      Kind::missing_library, Need::expected, package.distribution.metadata.string(), owner,
      {fmt::format("{} opens {} to use a GPU, which the loader cannot find", owner.label(),
                   quote_some(lacked))},
      how_to_get_library(context.subject, owner, lacked.front()));
  finding.missing = lacked.front();
  if (other != nullptr) {
    finding.lines.push_back(
        fmt::format("the environment has {} instead", context.owners.describe(*other)));
    const Owner provider = context.owners.of(other->file);
    finding.fix = how_to_match_release(context.subject, owner.name, lacked.front(),
                                       other->file_name(), provider);
    finding.culprit = provider.distribution_name();
  }
  context.findings.add(owner.name, std::move(finding));
}

// These go through the cache of files, so that a saved verdict ends when one of them appears.
bool exists(const Context& context, const Path& path) {
  return context.elf_cache.open(path.string()) != nullptr;
}

bool has_program(const Context& context, const std::string& name) {
  if (contains(name, "/")) return exists(context, name);
  const std::string folders = context.subject.variable("PATH");
  return std::ranges::any_of(split(folders, ':'), [&](std::string_view folder) {
    return exists(context, Path(std::string(folder)) / name);
  });
}

void check_tool(const Context& context, const Package& package, const ToolNeed& tool) {
  const Owner owner = context.owners.of(package);
  const auto report = [&](std::string_view what, std::string evidence, std::string fix) {
    context.findings.add(
        what,
        make_finding(
            Kind::missing_tool, Need::expected, package.distribution.metadata.string(), owner,
            {fmt::format("{} needs {} {}", owner.label(), what, tool.purpose), std::move(evidence)},
            std::move(fix)));
  };
  const std::string value = context.subject.variable(tool.variable);
  const auto chosen = split_words(value);
  const Strings programs = chosen.empty() ? tool.programs : Strings{std::string(chosen.front())};
  if (std::ranges::none_of(programs,
                           [&](const auto& name) { return has_program(context, name); })) {
    report("a " + tool.title,
           chosen.empty()
               ? fmt::format("{} is not set, and PATH has none of {}", tool.variable,
                             quote_some(programs))
               : fmt::format("{} names `{}`, which is not there", tool.variable, programs[0]),
           "load your site's module for one, or " +
               how_to_install_conda(context.subject, tool.conda, "bin"));
  }
  const Path header = context.subject.python.include / "Python.h";
  if (tool.python_headers && !exists(context, header)) {
    report("Python's headers", fmt::format("`{}` is not there", header),
           "use a Python that has them: your site's module, or conda-forge's");
  }
}

}  // namespace

void diagnose_run_time_needs(const Context& context) {
  for (const MissingVariant& missing : context.simulation.missing_variants)
    report_missing_variant(context, missing);
  if (!context.subject.may_use_gpu() || context.simulation.process.program == nullptr) return;
  for (const GpuLibraries& entry : library_facts().gpu_libraries) {
    const Package* package = context.inventory.package(entry.package.name);
    if (package != nullptr && package->meets(entry.package))
      check_gpu_libraries(context, *package, entry.opens);
  }
  for (const ToolNeed& tool : library_facts().tools) {
    if (const Package* package = context.inventory.package(tool.package))
      check_tool(context, *package, tool);
  }
}

}  // namespace envctl::check
