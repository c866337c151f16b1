#include "build/inputs.hpp"

#include "base/hash.hpp"

namespace envctl::build {
namespace {

// Raise it when the builder would make something else of the same inputs.
constexpr int kBuilderRevision = 1;

Strings named_inputs(const Recipe& recipe) {
  Strings names;
  for (const Strings* specs : {&recipe.requirements, &recipe.inputs}) {
    for (const std::string& spec : *specs) names.push_back(Requirement::parse(spec).name);
  }
  return names;
}

void add_in_order(const Lock& lock, const Record& record, Records& seen, Records& order) {
  if (!record.recipe || contains(seen, &record)) return;
  seen.push_back(&record);
  for (const Record* each : prerequisites_of(lock, record)) add_in_order(lock, *each, seen, order);
  order.push_back(&record);
}

std::string identity(const Record& record) {
  TomlWriter out;
  if (auto recipe = record.recipe) {
    recipe->prebuilt = {};
    recipe->cost = {};
    write_recipe(out, "recipe", *recipe);
  }
  return fmt::format("{} {} {} {} {}\n{}", record.key(), record.version.str(), record.build,
                     record.sha256, record.source() == Source::base ? record.location() : "",
                     out.str());
}

bool uses_placeholder(const Recipe& recipe, std::string_view placeholder) {
  return std::ranges::any_of(recipe.templates(),
                             [&](const std::string& text) { return contains(text, placeholder); });
}

Records shaping_records(const Lock& lock, const Record& record) {
  const Records needed = prerequisites_of(lock, record);
  const Records python = lock.closure_of({"python"});
  Strings compilers;
  for (const char* name : {"gcc", "nvcc"}) {
    if (contains(needed, lock.provider_of(name))) compilers.emplace_back(name);
  }
  const Records toolchain = lock.closure_of(compilers);
  const Strings inputs = named_inputs(*record.recipe);
  Records shaping;
  std::ranges::copy_if(needed, std::back_inserter(shaping), [&](const Record* each) {
    const auto is_it = [&](const std::string& name) { return each->version_as(name) != nullptr; };
    if (std::ranges::any_of(inputs, is_it)) return true;
    if (compilers.empty() || contains(python, each)) return false;
    // Of a base's packages, only the stack's are measured.
    const bool links = each->source() == Source::base ? !each->sha256.empty()
                                                      : !each->sonames.empty() && !each->outside;
    return links || contains(toolchain, each) || (each->recipe && !each->recipe->installs.empty());
  });
  std::ranges::sort(shaping, {}, &Record::key);
  return shaping;
}

}  // namespace

Records prerequisites_of(const Lock& lock, const Record& record) {
  Strings names = named_inputs(*record.recipe);
  names.emplace_back("python");
  for (const Dependency& each : record.depends) {
    const std::string& name = each.requirement.name;
    if (!contains(record.recipe->run_only, name)) names.push_back(name);
  }
  Records records = lock.closure_of(std::move(names));
  std::erase(records, &record);
  return records;
}

bool compiles_with(const Lock& lock, const Record& record, std::string_view tool) {
  return contains(prerequisites_of(lock, record), lock.provider_of(tool));
}

uint64_t job_memory_of(const Recipe& recipe) {
  return recipe.job_memory != 0 ? std::min<uint64_t>(recipe.job_memory, 1 << 20) : 2;
}

Records build_order(const Lock& lock) {
  Records seen;
  Records order;
  for (const Record& record : lock.packages) add_in_order(lock, record, seen, order);
  return order;
}

std::string build_key(const Lock& lock, const Record& record) {
  std::string text = fmt::format("builder {}\npython {} {}\n{}", kBuilderRevision,
                                 lock.version_of("python").value_or(Version()).leading(2),
                                 lock.base, identity(record));
  for (const Record* each : shaping_records(lock, record)) {
    text += identity(*each);
    if (each->version_as("nvcc") != nullptr) {
      text += fmt::format("gpus {}\n", fmt::join(to_strings(lock.target.gpus), " "));
      // The builder switches its kernels on. A recipe with evidence sets its own switches.
      if (!record.evidence) text += "kernels\n";
    }
  }
  const std::string settings = fmt::to_string(fmt::join(lock.build_settings(record).lines(), "\n"));
  if (uses_placeholder(*record.recipe, "{cpu}") || contains(settings, "{cpu}")) {
    text += fmt::format("cpu {}\n", lock.target.cpu);
  }
  text += settings;
  text += stored_name(lock.arch());
  return fmt::format("build-{}-{}", record.name.substr(0, 100), sha256(text).substr(0, 40));
}

}  // namespace envctl::build
