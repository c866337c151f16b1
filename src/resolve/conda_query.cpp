#include "resolve/conda_query.hpp"

#include "resolve/index_query.hpp"
#include "solve/platform.hpp"

namespace envctl::resolve {
namespace {

// conda-forge's packages compile kernels as they run, so the driver must read that CUDA's PTX.
std::optional<Version> newest_cuda(const solve::Goal& goal) {
  if (goal.target.gpus.empty() || goal.is_cpu_only()) return std::nullopt;
  std::optional<Version> newest;
  for (const CudaRelease& release : cuda_releases()) {
    const auto runs_on = [&](Gpu gpu) { return release.supports(gpu); };
    if (goal.target.driver && *goal.target.driver < release.driver) continue;
    if (std::ranges::all_of(goal.target.gpus, runs_on)) newest = release.version;
  }
  return newest;
}

Requirement exactly(const Record& record) {
  return {.name = record.key(),
          .versions = Specifier::parse("==" + record.version.str()),
          .build = record.build};
}

// The locked releases that are not what is wanted, with what they have brought, but for Python.
std::vector<const Record*> about_to_leave(const std::vector<Requirement>& wanted,
                                          const Lock& lock) {
  Strings names;
  for (const Requirement& each : wanted) {
    const Record* locked = lock.provider_of(each.name);
    if (locked != nullptr && !locked->satisfies(each)) names.push_back(each.name);
  }
  std::vector<const Record*> records = lock.closure_of(names);
  std::erase(records, lock.provider_of(solve::kCondaPython));
  return records;
}

}  // namespace

Requirement as_conda(const Requirement& wanted, const StackNames& names) {
  if (wanted.is_conda()) return wanted;
  const auto renamed = names.conda_names.find(wanted.name);
  return {.name = std::string(kCondaPrefix) +
                  (renamed != names.conda_names.end() ? renamed->second : wanted.name),
          .versions = wanted.versions};
}

std::vector<Requirement> conda_needs_of(const solve::Solution& solution, const solve::Goal& goal,
                                        const Manifest& manifest, const Indexes& indexes) {
  std::vector<Requirement> needs;
  if (!goal.use_conda) return needs;
  for (const Requirement& wanted : solution.unresolved) {
    const auto found_as = manifest.names.found_as.find(wanted.name);
    const Record* locked = solution.lock.provider_of(wanted.name);
    const bool is_cpu_build = goal.is_cpu_only() && contains(manifest.names.held, wanted.name) &&
                              (locked == nullptr || (locked->source() == Source::conda_forge &&
                                                     !locked->satisfies(wanted))) &&
                              wanted.url.empty() && index_of(indexes, wanted.name) == nullptr;
    if (found_as != manifest.names.found_as.end() && found_as->second.starts_with(kCondaPrefix)) {
      needs.push_back({.name = found_as->second, .versions = wanted.versions});
    } else if (wanted.is_conda() || is_cpu_build) {
      needs.push_back(as_conda(wanted, manifest.names));
      for (const Dependency& limit : is_cpu_build ? goal.constraints : std::vector<Dependency>()) {
        if (limit.requirement.name == wanted.name)
          needs.push_back(as_conda(limit.requirement, manifest.names));
      }
    }
  }
  // All else is chosen for one Python, so that comes first.
  if (contains(needs, solve::kCondaPython, &Requirement::name)) {
    std::erase_if(needs, [](const Requirement& each) { return each.name != solve::kCondaPython; });
  }
  return needs;
}

CondaQuery make_conda_query(std::vector<Requirement> wanted, const Lock& lock,
                            const solve::Goal& goal, const Manifest& manifest) {
  CondaQuery query{.requirements = std::move(wanted),
                   .cuda = newest_cuda(goal),
                   .glibc = usable_glibc(goal, manifest)};
  const auto is_python = [](const Requirement& each) { return each.name == solve::kCondaPython; };
  if (std::ranges::all_of(query.requirements, is_python)) return query;
  std::ranges::copy_if(goal.packages, std::back_inserter(query.requirements),
                       &Requirement::is_conda);
  const auto leaving = about_to_leave(query.requirements, lock);
  for (const Record& record : lock.packages) {
    if (record.source() == Source::conda_forge && manifest.guards(record) &&
        !contains(leaving, &record))
      query.requirements.push_back(exactly(record));
  }
  const auto locked = lock.version_of(solve::kCuda);
  if (locked) query.cuda = locked;
  if (query.cuda) {
    const Specifier range =
        Specifier::parse(locked ? fmt::format("=={}.*", locked->str()) : "<=" + query.cuda->str());
    query.constraints.push_back(
        as_conda({.name = std::string(solve::kCuda), .versions = range}, manifest.names));
  }
  return query;
}

const Record* conda_host_of(const Record& release, const std::vector<Record>& chosen,
                            const StackNames& names) {
  const bool is_native = release.is_wheel()
                             ? !release.file.ends_with("-any.whl")
                             : release.needs("cxx-compiler") || release.needs("cuda-compiler");
  const bool is_pure = !is_native && !contains(names.family, release.name);
  if (!release.outside || release.source() != Source::pypi || is_pure) return nullptr;
  for (const Record& other : chosen) {
    const auto is_its_host = [&](const Capability& each) {
      return contains(names.held, each.name) && release.needs(each.name);
    };
    if (other.source() == Source::conda_forge &&
        std::ranges::any_of(other.distributions(), is_its_host))
      return &other;
  }
  return nullptr;
}

}  // namespace envctl::resolve
