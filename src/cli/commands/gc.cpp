#include "base/json.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "ops/maintenance.hpp"

namespace envctl::cli {
namespace {

std::chrono::days days_to_keep(const Arguments& arguments) {
  // More would overflow the clock's nanoseconds.
  constexpr uint64_t kMostDays = 36'500;
  const auto stated = arguments.value("--keep");
  if (!stated) return env::Prefix::kKeepRetired;
  const auto days = parse_number(*stated);
  if (days) return std::chrono::days(std::min(*days, kMostDays));
  throw Error("`--keep {}` is not a number of days", *stated).hint("write `--keep 7`").usage();
}

int collect(const Arguments& arguments, Console& console) {
  const bool dry_run = arguments.has("--dry-run");
  const sync::Workspace workspace = any_workspace(arguments, console);
  const auto [generations, kept, garbage] =
      ops::gc(workspace, {days_to_keep(arguments), dry_run, arguments.has("--ignore-others")});
  for (const auto& [name, use] : kept) {
    console.note(fmt::format("Keeping {}: {}{}", name, use.reason,
                             use.certain ? "" : "; `--ignore-others` removes it anyway"));
  }
  if (arguments.has("--json")) {
    console.print(format_json({{"generations", generations},
                               {"entries", garbage.keys},
                               {"bytes", garbage.bytes},
                               {"files", garbage.files}}));
  }
  const char* verb = dry_run ? "Would remove" : "Removed";
  if (!generations.empty()) {
    console.note(fmt::format("{} {} from {}{}", verb, fmt::join(generations, ", "),
                             workspace.prefix(),
                             dry_run ? ", and the entries that this frees" : ""));
  }
  console.note(fmt::format("{} {} and {} from the store `{}`: {} in {}", verb,
                           counted(garbage.keys.size(), "unused entry"),
                           counted(garbage.scratch_folders, "leftover directory"),
                           workspace.store().folder().parent_path(), human_bytes(garbage.bytes),
                           counted(garbage.files, "file")));
  return kDone;
}

}  // namespace

CommandSpec gc_command() {
  return {.name = "gc",
          .group = Group::diagnose,
          .summary = "Remove this project's old generations, and what nothing uses in the store",
          .options = {{"--keep", "DAYS",
                       "Keep generations that were in use this recently (default: 30)"},
                      {"--ignore-others", "",
                       "Do not keep a generation only because other users may run in it"},
                      {"--dry-run", "", "Report, but remove nothing"},
                      env_option(),
                      prefix_option(),
                      json_option()},
          .examples = {"envctl gc --dry-run", "envctl gc --keep 7"},
          .action = collect};
}

}  // namespace envctl::cli
