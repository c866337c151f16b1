#include "resolve/branches.hpp"

#include <array>

#include "solve/platform.hpp"

namespace envctl::resolve {
namespace {

// The releases of a package that do not have this dependency, as far as one range can say.
Specifier releases_without(const Dependency& dependency, const Version& version) {
  if (!dependency.scope) return Specifier::parse("!=" + version.str());
  const std::string scope = dependency.scope->pep440();
  if (dependency.scope->empty()) return Specifier::parse("<0");
  constexpr auto kOpposites = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"<=", ">"}, {">=", "<"}, {"==", "!="}, {"<", ">="}, {">", "<="}});
  for (const auto& [symbol, opposite] : kOpposites) {
    if (contains(scope, ",") || !scope.starts_with(symbol)) continue;
    return Specifier::parse(fmt::format("{}{}", opposite, scope.substr(symbol.size())));
  }
  return Specifier::parse(fmt::format("!={}.*", version.leading(2)));
}

std::string reason_of(const solve::Cause& cause) {
  const std::string& reason = cause.dependency.reason;
  return fmt::format("{} {} {}{}", cause.record->label(),
                     cause.is_need ? "needs" : "works only with",
                     cause.dependency.requirement.str(), reason.empty() ? "" : " (" + reason + ")");
}

const Record* chosen_as(const std::vector<Record>& chosen, const std::string& name) {
  const auto found = std::ranges::find_if(chosen, [&](const Record& each) {
    return each.version_as(name) != nullptr || contains(each.replaces, name);
  });
  return found != chosen.end() ? &*found : nullptr;
}

void add_branches(const solve::Cause& cause, const std::vector<Record>& chosen,
                  const Manifest& manifest, std::vector<Branch>& branches) {
  const Record& from = *cause.record;
  Requirement wanted = cause.dependency.requirement;
  const Record* provider = chosen_as(chosen, wanted.name);
  if (provider != nullptr && provider->satisfies(wanted)) return;
  if (wanted.is_conda() && provider != nullptr && !provider->distributions().empty()) {
    wanted = {.name = provider->distributions().front().name, .versions = wanted.versions};
  }
  wanted.marker.clear();
  const bool is_package = manifest.is_on_indexes(wanted.name) &&
                          !solve::is_target_fact(wanted.name) && wanted.name != solve::kGpuCode;
  // conda-forge's build may limit optional dependencies, which PyPI's release leaves free.
  const bool is_replaceable =
      !cause.is_need && from.source() == Source::conda_forge && !manifest.guards(from);
  // Which of the manifest's releases the target can run is worked out for all of them at once.
  if (!is_package && !from.outside && !is_replaceable) return;

  std::vector<Branch> found;
  if (is_package ||
      (manifest.guards(wanted.name) && !wanted.versions.empty() && wanted.name != solve::kPython)) {
    found.push_back({{wanted, reason_of(cause)}, is_package && cause.is_need});
  }
  const bool is_chosen = contains(chosen, from.key(), &Record::key);
  if ((is_chosen || is_replaceable) && !from.distributions().empty()) {
    const auto [name, version] = from.distributions().front();
    const Branch other{
        {{.name = name, .versions = releases_without(cause.dependency, version)}, reason_of(cause)},
        !is_chosen};
    // The stack gives way last.
    found.insert(manifest.guards(wanted.name) ? found.begin() : found.end(), other);
  }
  branches.insert(branches.end(), found.begin(), found.end());
}

}  // namespace

std::vector<Branch> branches_for(const solve::Explanation& conflict,
                                 const std::vector<Record>& chosen, const Manifest& manifest) {
  std::vector<solve::Cause> causes = conflict.causes;
  // Of a package's releases, only the chosen one is in the way.
  std::erase_if(causes, [&](const solve::Cause& each) {
    const auto other = std::ranges::find(chosen, each.record->key(), &Record::key);
    return other != chosen.end() && other->version != each.record->version;
  });
  std::ranges::stable_partition(
      causes, [&](const solve::Cause& each) { return !manifest.guards(*each.record); });
  std::vector<Branch> branches;
  for (const solve::Cause& cause : causes) add_branches(cause, chosen, manifest, branches);
  return branches;
}

}  // namespace envctl::resolve
