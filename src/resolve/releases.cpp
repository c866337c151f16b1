#include "resolve/releases.hpp"

#include "manifest/record_file.hpp"
#include "solve/platform.hpp"

namespace envctl::resolve {
namespace {

const CudaRelease* first_release_of(std::string_view major) {
  const auto releases = cuda_releases();
  const auto found = std::ranges::find_if(releases, [&](const CudaRelease& each) {
    return each.version.leading(1) == major && (major != "11" || each.version.part(1) > 0);
  });
  return found != releases.end() ? &*found : nullptr;
}

void add_version_label(Record& record, const StackNames& names) {
  const auto cuda = cuda_named_in(record.version.local());
  if (!cuda || record.needs(solve::kCuda)) return;
  const std::string release = contains(names.family, record.name) ? cuda->str() : cuda->leading(1);
  record.depends.push_back({Requirement::parse(fmt::format("{}=={}.*", solve::kCuda, release)),
                            "it is a build for that CUDA"});
}

void add_name_label(Record& record, const std::vector<Record>& chosen, const solve::Goal& goal) {
  const auto cuda = cuda_named_in(record.name);
  const std::string major = cuda ? cuda->leading(1) : "";
  const CudaRelease* release = cuda ? first_release_of(major) : nullptr;
  if (release == nullptr) return;
  const std::string reason = fmt::format("it is a build for CUDA {}", major);
  if (contains(goal.packages, record.name, &Requirement::name) && !goal.target.gpus.empty()) {
    record.depends.push_back(
        {Requirement::parse(fmt::format("{}=={}.*", solve::kCuda, major)), reason, Specifier()});
    return;
  }
  // A package may bring a build for each CUDA, and choose among them as it runs.
  const auto is_sibling = [&](const Record& other) {
    const auto theirs = cuda_named_in(other.name);
    const auto stem = [](const std::string& name, const Version& version) {
      return replace_all(name, replace_all(version.str(), ".", ""), "");
    };
    return theirs && theirs != cuda && stem(other.name, *theirs) == stem(record.name, *cuda);
  };
  if (std::ranges::any_of(chosen, is_sibling)) return;
  record.depends.push_back(
      {Requirement::parse(fmt::format("{}>={}", solve::kDriver, release->least_driver.str())),
       reason, Specifier()});
}

}  // namespace

bool adopt_recipe(Record& sdist, const Manifest& manifest) {
  const auto offers = manifest.offering(sdist.name);
  const auto found = std::ranges::find_if(offers, [&](const Record* each) {
    return each->name == sdist.name && each->recipe && each->covers &&
           each->covers->contains(sdist.version);
  });
  if (found == offers.end()) return false;
  const Record& model = **found;
  sdist.recipe = model.recipe;
  // Another release may have its code and its modules elsewhere.
  for (Recipe::Patch& patch : sdist.recipe->patches) patch.optional = true;
  sdist.recipe->modules.clear();
  sdist.evidence = Evidence::solved;
  // What has a reason is a fact of the recipe's own release, or comes again with the rules.
  for (const Dependency& each : model.depends) {
    Requirement wanted = each.requirement;
    const bool follows_release = wanted.versions.str() == "==" + model.version.str();
    if (sdist.needs(wanted.name) || (!each.reason.empty() && !manifest.guards(wanted.name)))
      continue;
    if (!each.reason.empty() && !manifest.is_on_indexes(wanted.name)) continue;
    wanted.versions = follows_release ? Specifier::parse("==" + sdist.version.str()) : Specifier();
    if (!manifest.is_on_indexes(wanted.name) || manifest.guards(wanted.name)) {
      sdist.depends.push_back({std::move(wanted)});
    } else {
      sdist.recipe->requirements.push_back(wanted.str());
    }
  }
  return true;
}

std::optional<Record> borrow_measurements(const Record& wheel, const Manifest& manifest) {
  for (const Record* each : manifest.offering(wheel.name)) {
    if (each->source() != Source::pypi || !differ_only_in_python(each->file, wheel.file)) continue;
    if (each->file == wheel.file && each->sha256 != wheel.sha256) return std::nullopt;
    Record record = for_other_wheel(*each, wheel.file, wheel.sha256, wheel.size);
    record.outside = true;
    return record;
  }
  return std::nullopt;
}

void add_cuda_labels(std::vector<Record>& chosen, const solve::Goal& goal,
                     const StackNames& names) {
  for (Record& record : chosen) {
    if (!record.outside) continue;
    add_version_label(record, names);
    add_name_label(record, chosen, goal);
  }
}

void merge_interchangeable(std::vector<Record>& chosen, const solve::Goal& goal,
                           const Manifest& manifest) {
  for (const Strings& set : manifest.names.interchangeable) {
    Strings present = set;
    std::erase_if(present,
                  [&](const std::string& name) { return !contains(chosen, name, &Record::name); });
    if (present.size() < 2) continue;
    const auto claim = [&](const std::string& name) {
      const bool stack_needs_it = std::ranges::any_of(
          chosen, [&](const Record& each) { return manifest.guards(each) && each.needs(name); });
      const auto named = std::ranges::find(goal.packages, name, &Requirement::name);
      return std::tuple(stack_needs_it, named != goal.packages.end(),
                        named != goal.packages.end() && !named->versions.empty());
    };
    const std::string winner = *std::ranges::max_element(present, {}, claim);
    std::erase(present, winner);
    std::erase_if(chosen, [&](const Record& each) { return contains(present, each.name); });
    Strings& replaces = std::ranges::find(chosen, winner, &Record::name)->replaces;
    replaces.insert(replaces.end(), present.begin(), present.end());
  }
}

}  // namespace envctl::resolve
