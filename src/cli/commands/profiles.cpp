#include "base/json.hpp"
#include "cli/options.hpp"

namespace envctl::cli {
namespace {

int list_profiles(const Arguments& arguments, Console& console) {
  Manifest manifest = stated_manifest(arguments);
  std::ranges::sort(manifest.profiles, {}, &Profile::name);
  Json report{{"profiles", Json::array()}, {"recipes", Json::array()}};
  std::vector<Strings> profiles{{"PROFILE", "EVIDENCE", "SUMMARY"}};
  std::vector<Strings> recipes{{"RECIPE", "VERSION", "EVIDENCE"}};
  for (const Profile& profile : manifest.profiles) {
    const std::string evidence(evidence_name(profile.evidence));
    profiles.push_back({profile.name, evidence, profile.summary});
    report["profiles"].push_back(
        {{"name", profile.name}, {"evidence", evidence}, {"summary", profile.summary}});
  }
  for (const Record* record : manifest.records_but_conda()) {
    if (!record->recipe) continue;
    const std::string evidence(evidence_name(record->evidence.value_or(Evidence::solved)));
    recipes.push_back({record->name, record->version.str(), evidence});
    report["recipes"].push_back(
        {{"name", record->name}, {"version", record->version.str()}, {"evidence", evidence}});
  }

  if (arguments.has("--json")) {
    console.print(format_json(report));
    return kDone;
  }
  console.print_table(profiles);
  console.print("\n");
  console.print_table(recipes);
  return kDone;
}

}  // namespace

CommandSpec profiles_command() {
  return {.name = "profiles",
          .group = Group::catalogue,
          .summary = "List the profiles and recipes, and how far each has been proved",
          .options = {manifest_option(), json_option()},
          .examples = {"envctl profiles"},
          .action = list_profiles};
}

}  // namespace envctl::cli
