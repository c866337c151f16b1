#include "providers/recipe_inference.hpp"

#include "build/builder.hpp"
#include "build/source.hpp"
#include "build/source_info.hpp"
#include "catalog/measure.hpp"
#include "manifest/import_facts.hpp"
#include "solve/platform.hpp"
#include "spec/marker.hpp"

namespace envctl::providers {
namespace {

bool requires_for_build(const Recipe& recipe, std::string_view name) {
  return std::ranges::any_of(recipe.requirements, [&](const std::string& spec) {
    return Requirement::parse(spec).name == name;
  });
}

void require_for_build(Recipe& recipe, const std::string& name) {
  if (!requires_for_build(recipe, name)) recipe.requirements.push_back(name);
}

void add_build_requirements(Record& record, const build::SourceInfo& found, const Lock& lock,
                            const Manifest& manifest) {
  Recipe& recipe = *record.recipe;
  for (const std::string& spec : found.requirements) {
    Requirement wanted = Requirement::parse(spec);
    if (!marker_holds(wanted.marker, lock.interpreter())) continue;
    wanted.marker.clear();
    // An extension is built against the very binaries that it will run with.
    const Record* locked = lock.provider_of(wanted.name);
    if (locked != nullptr && (manifest.guards(*locked) || !locked->sonames.empty())) {
      wanted.versions = {};
    }
    if (!contains(recipe.requirements, wanted.str())) recipe.requirements.push_back(wanted.str());
  }
  for (const std::string& module : found.imports) {
    const std::string name = normalize_name(module);
    if (name != record.name && lock.provider_of(name) != nullptr) require_for_build(recipe, name);
  }
  for (const std::string& module : found.needed_imports) {
    const auto provider = import_facts().providers.find(module);
    if (provider == import_facts().providers.end()) continue;
    const Requirement wanted = Requirement::parse(provider->second);
    if (wanted.name != record.name && !manifest.guards(wanted.name) &&
        (!wanted.versions.empty() || !requires_for_build(recipe, wanted.name)))
      recipe.requirements.push_back(wanted.str());
  }
  if (found.uses_cmake) require_for_build(recipe, "cmake");
  if (found.uses_rust) require_for_build(recipe, "conda::rust");
  for (const std::string& file : found.crates) {
    recipe.crates.push_back(
        (Path(recipe.steps.empty() ? "" : recipe.steps[0].folder) / file).native());
  }
}

// The profile says so through a capability, which is no package of the lock.
bool wants_cpu_only(const Lock& lock) {
  return std::ranges::any_of(lock.packages, [](const Record& record) {
    return std::ranges::any_of(record.depends, [](const Dependency& each) {
      return each.requirement.name == solve::kCpuOnly;
    });
  });
}

// Compilers stay in the environment, since what they make needs their libraries.
void add_compiler(Record& record, const build::SourceInfo& found, const Lock& lock) {
  if (!found.compiles) return;
  // The torch that it needs, and with it CUDA, may not be in the lock yet.
  const bool may_get_cuda = !lock.target.gpus.empty() && lock.base.empty();
  const bool for_gpu =
      found.has_cuda && (lock.version_of("cuda") || may_get_cuda) && !wants_cpu_only(lock);
  record.depends.push_back({Requirement::parse(for_gpu ? "cuda-compiler" : "cxx-compiler"),
                            for_gpu ? "its source has CUDA code" : "its source has native code"});
}

}  // namespace

resolve::Inference RecipeInferrer::read_source(Record& record, const Lock& lock) const {
  const std::string folder = record.recipe->steps.empty() ? "" : record.recipe->steps[0].folder;
  const build::FileTree source = build::source_of(record, context_).below(folder);
  return with_context("the source of " + record.name, [&] {
    build::SourceInfo found = build::inspect_source(source);
    if (found.uses_rust && !use_conda_) {
      context_.reporter.warn(fmt::format(
          "{} has Rust code, and conda-forge is out of reach; trying without", record.name));
      found.uses_rust = false;
      found.crates.clear();
    }
    add_build_requirements(record, found, lock, manifest_);
    add_compiler(record, found, lock);
    // A folder that is used in place is not ours to edit.
    if (!record.is_editable() && folder.empty()) record.recipe->patches = std::move(found.patches);
    if (record.source() == Source::pypi) {
      // With no requirements in PKG-INFO and no egg-info either, only `setup.py` knows them.
      const auto is_egg_info = [](const build::FileTree::Item& each) {
        return contains(each.path, ".egg-info/");
      };
      const bool is_unknown = !found.metadata && !found.compiles && record.depends.size() == 1 &&
                              std::ranges::none_of(source.items, is_egg_info);
      return resolve::Inference{.is_unread = false, .lacks_metadata = is_unknown};
    }
    if (found.metadata) adopt_metadata(record, *found.metadata);
    // What setuptools would ask for has been read from `setup.py`.
    const bool has_other_backend = !requires_for_build(*record.recipe, "setuptools");
    return resolve::Inference{false, has_other_backend && lock.arch() == kHostArch,
                              !found.metadata};
  });
}

bool RecipeInferrer::advance(Record& record, resolve::Inference& state, const Lock& lock) const {
  if (state.is_unread) {
    state = read_source(record, lock);
    return true;
  }
  Recipe& recipe = *record.recipe;
  const auto overridden = lock.request.requirements(Request::Kind::override);
  const auto is_met = [&](const std::string& spec) {
    const Requirement wanted = Requirement::parse(spec);
    const Record* provider = lock.supplier_of(wanted.name);
    return provider != nullptr &&
           (provider->satisfies(wanted) || contains(overridden, wanted.name, &Requirement::name));
  };
  if (!std::ranges::all_of(recipe.requirements, is_met)) return false;
  // Until then, setuptools left the making of wheels to another package.
  if (requires_for_build(recipe, "setuptools") && !requires_for_build(recipe, "wheel") &&
      lock.version_of("setuptools") < Version::parse("70.1")) {
    recipe.requirements.emplace_back("wheel");
    return true;
  }
  if (std::exchange(state.lacks_build_needs, false)) {
    const size_t known = recipe.requirements.size();
    try {
      add_build_requirements(
          record,
          {.requirements = build::backends_needs(lock, *lock.provider_of(record.name), context_)},
          lock, manifest_);
    } catch (const Error& error) {
      // The install will fail likewise, and then solve with the releases that this site has.
      if (error.kind() != Error::Kind::missing_file) throw;
    }
    if (recipe.requirements.size() > known) return true;
  }
  if (!std::exchange(state.lacks_metadata, false)) return false;
  if (lock.arch() != kHostArch) {
    const std::string cause =
        fmt::format("only a build on an {} node can tell what {} needs", lock.arch(), record.name);
    if (record.source() != Source::pypi) {
      throw Error("{}", cause)
          .hint(
              "run the same command there, or list its version and dependencies in its "
              "pyproject.toml");
    }
    // Most such packages need nothing.
    context_.reporter.warn(fmt::format(
        "{}, so the lock assumes that it needs nothing; if it does, run `envctl update {}` there",
        cause, record.name));
    return false;
  }
  try {
    adopt_metadata(record, build::built_metadata(lock, *lock.provider_of(record.name), context_));
  } catch (Error& error) {
    // The build itself will fail likewise, and that can be repaired.
    if (record.source() == Source::pypi && error.kind() == Error::Kind::failed && error.code() == 0)
      return false;
    error.add_context("cannot learn what " + record.name + " needs");
    if (error.kind() != Error::Kind::failed || error.code() != 0) throw;
    throw std::move(error).about(record.name).with_kind(Error::Kind::failed_build);
  }
  return true;
}

void RecipeInferrer::adopt_metadata(Record& record, const WheelMetadata& metadata) const {
  if (metadata.name != record.name) {
    throw Error("it is the package {}", metadata.name)
        .hint("write that name before the `@` in envctl.toml");
  }
  record.version = metadata.version;
  record.extras = metadata.extras;
  for (Dependency& each :
       catalog::wheel_dependencies(record.location(), metadata, manifest_.arch())) {
    record.depends.push_back(std::move(each));
  }
  manifest_.apply_rules(record);
}

}  // namespace envctl::providers
