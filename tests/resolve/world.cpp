#include "resolve/world.hpp"

#include "solve/consistency.hpp"
#include "spec/builtin.hpp"

namespace envctl::testing {

Path scenario_directory() {
  return Path(ENVCTL_TESTS_DIRECTORY) / "resolve/scenarios";
}

World::World() : table(Toml::read(scenario_directory() / "world.toml")) {
  for (const char* name :
       {"stack.toml", "rules.toml", "companions.toml", "profiles/cpu.toml", "profiles/cuda.toml"}) {
    manifest.add(builtin_table(name));
  }
  manifest.add(table.at("own"));
  const auto add = [&](const Toml& entry, Source source, const std::string& python) {
    Record record = fake_record(entry, source, python);
    record.provides = entry.list<Capability>("provides");
    record.gpu_code = entry.list<GpuCode>("gpu-code");
    record.covers = entry.optional<Specifier>("covers");
    if (record.covers) record.recipe = Recipe{.variables = {{"BUILT_BY", record.label()}}};
    manifest.add(std::move(record));
  };
  for (const Toml& entry : table.at("manifest-conda").members())
    add(entry, Source::conda_forge, "");
  for (const Toml& entry : table.at("manifest-pypi").members()) {
    for (const std::string& python :
         entry.find("wheels") != nullptr ? entry.strings("wheels") : Strings{""})
      add(entry, Source::pypi, python);
  }
}

Lock World::resolve(const std::string& project, const Lock* previous, resolve::Refresh refresh,
                    bool offline) {
  const Project asked = parse_project("portable = false\n" + project, "envctl.toml");
  const resolve::Input input{.manifest = manifest,
                             .project = asked,
                             .target = asked.target,
                             .offline = offline,
                             .previous = previous,
                             .refresh = std::move(refresh)};
  const solve::Solution solution = resolve::resolve(input, providers).value();
  notices = solution.notices;
  // As it would be read back, with nothing that is known only while resolving.
  const Lock lock = parse_lock(format_lock(solution.lock), "envctl.lock");
  const std::string fault =
      solve::inconsistency(lock, asked, [](const std::string&) { return false; });
  if (!fault.empty()) throw Error("the lock is inconsistent: {}", fault);
  return lock;
}

}  // namespace envctl::testing
