#include "cli/sync_report.hpp"

#include "base/json.hpp"
#include "base/variables.hpp"
#include "build/plan.hpp"
#include "catalog/proofs.hpp"
#include "launch/names.hpp"
#include "solve/solve.hpp"

namespace envctl::cli {
namespace {

bool is_installed(const Record& record) {
  return record.source() != Source::group;
}

std::string patch_of(const Lock& lock, const Record& record) {
  return lock.patches.contains(record.name) ? lock.patches.at(record.name) : "";
}

const char* from_base(const Record& record) {
  return record.source() == Source::base ? " (the base's)" : "";
}

Json lock_as_json(const Lock& lock, const std::vector<Capability>& stack) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json report{{"stack", Json::object()}, {"packages", Json::array()}};
  for (const auto& [name, version] : stack) report["stack"][name] = version.str();
  for (const Record& record : lock.packages) {
    if (!is_installed(record)) continue;
    report["packages"].push_back({{"name", record.name},
                                  {"version", record.version.str()},
                                  {"source", source_name(record.source())},
                                  {"file", or_null(record.file)},
                                  {"sha256", or_null(record.sha256)}});
  }
  report["repairs"] = Json::array();
  for (const Repair& each : lock.repairs) {
    report["repairs"].push_back({{"kind", each.kind == Repair::Kind::add ? "add" : "hold-back"},
                                 {"spec", each.requirement.str()},
                                 {"reason", each.reason}});
  }
  report["least_driver"] = or_null(lock.least_driver ? lock.least_driver->str() : "");
  return report;
}

Json attempts_as_json(const sync::History& history) {
  Json list = Json::array();
  for (const auto& [attempt, plan, verdict] : history) {
    Strings repairs, problems;
    for (const Repair& each : attempt.repairs) repairs.push_back(each.requirement.str());
    for (const resolve::Fault& each : verdict.faults) problems.push_back(each.text);
    if (verdict.failure) problems = {verdict.failure->what()};
    if (!plan) problems = {plan.conflict().refusal.what()};
    list.push_back({{"repairs", repairs}, {"problems", problems}});
  }
  return list;
}

std::vector<build::PlannedBuild> builds_to_come(const sync::Workspace& workspace,
                                                const Lock& lock) {
  if (!contains(lock.packages, true, [](const Record& each) { return each.recipe.has_value(); }))
    return {};
  return build::plan_builds(lock, workspace.store(), workspace.fetch_options());
}

Json builds_as_json(const std::vector<build::PlannedBuild>& builds) {
  Json list = Json::array();
  for (const build::PlannedBuild& each : builds) {
    list.push_back({{"name", each.record->name},
                    {"version", each.record->version.str()},
                    {"seconds", each.seconds ? Json(*each.seconds) : Json()},
                    {"may_be_prebuilt", each.may_be_prebuilt}});
  }
  return list;
}

std::string describe_build(const build::PlannedBuild& build) {
  return fmt::format(
      "Would build {}: {}{}", build.record->label(),
      build.seconds ? rough_duration(*build.seconds) + " on this node" : "its recipe gives no time",
      build.may_be_prebuilt ? ", unless its makers have a wheel that fits" : "");
}

std::vector<Checkout> checkouts_of(const Manifest& manifest, const Lock& lock) {
  std::vector<Checkout> checkouts = manifest.checkouts;
  std::erase_if(checkouts,
                [&](const Checkout& each) { return lock.provider_of(each.name) == nullptr; });
  return checkouts;
}

Json checkouts_as_json(const std::vector<Checkout>& checkouts, const Lock& lock) {
  Json list = Json::array();
  for (const Checkout& each : checkouts) {
    list.push_back({{"name", each.title},
                    {"repository", each.repository},
                    {"revision", lock.revision_of(each)},
                    {"flags", lock.flags_for(each)}});
  }
  return list;
}

std::string describe_checkout(const Checkout& checkout, const Lock& lock) {
  const Strings flags = lock.flags_for(checkout);
  return fmt::format("For {}, check out {} of {}\n  {}{}", checkout.title,
                     lock.revision_of(checkout), checkout.repository,
                     flags.empty()
                         ? "Its scripts need no further flags here"
                         : fmt::format("Give its scripts these flags: {}", fmt::join(flags, " ")),
                     checkout.notice.empty() ? "" : "\n  " + checkout.notice);
}

std::string stack_line(const Lock& lock, const std::vector<Capability>& stack) {
  std::string line = fmt::to_string(fmt::join(to_strings(stack), ", "));
  if (lock.arch() != kHostArch) line += fmt::format(" on {}", lock.arch());
  if (lock.least_driver) {
    line += fmt::format(" (for {}; needs driver {} or newer)",
                        fmt::join(to_strings(lock.target.gpus), ", "), lock.least_driver->str());
  }
  return replace_all(line, "for ; ", "");
}

// A running program stays on its generation, and this command may be its child.
void note_restart(const Path& prefix, Console& console) {
  boost::system::error_code gone;
  const Path inside = fs::canonical(
      variable(std::string(launch::kGenerationVariable).c_str()).value_or("/none"), gone);
  if (gone || !fs::equivalent(inside.parent_path(), prefix, gone)) return;
  const bool is_kernel = variable("JPY_PARENT_PID") || variable("JPY_SESSION_NAME") ||
                         contains(variable("MPLBACKEND").value_or(""), "inline");
  console.warn(is_kernel ? "restart the notebook's kernel to use this change"
                         : fmt::format("the shell or program that this runs in stays on `{}`; "
                                       "start it again to use this change",
                                       inside.filename()));
}

std::string last_line(const sync::Verdict& verdict, const Path& prefix, const std::string& stack) {
  if (verdict.is_broken())
    return fmt::format("Installed, but not working, in {}: {}", prefix, stack);
  const std::string doubts = verdict.reservations();
  return fmt::format("{} in {}: {}{}", doubts.empty() ? "Ready" : "Installed", prefix, stack,
                     doubts);
}

}  // namespace

Strings differences(const Lock& before, const Lock& after) {
  std::map<std::string, std::pair<const Record*, const Record*>> pairs;
  for (const Record& record : before.packages) pairs[record.key()].first = &record;
  for (const Record& record : after.packages) pairs[record.key()].second = &record;
  Strings lines;
  for (const auto& [key, pair] : pairs) {
    const auto [was, is] = pair;
    if (!is_installed(is != nullptr ? *is : *was)) continue;
    if (was == nullptr) {
      lines.push_back("+ " + is->label() + from_base(*is));
    } else if (is == nullptr) {
      lines.push_back("- " + was->label() + from_base(*was));
    } else if (was->version != is->version) {
      lines.push_back(fmt::format("~ {} -> {}", was->label(), is->version.str()));
    } else if (patch_of(before, *was) != patch_of(after, *is)) {
      lines.push_back(fmt::format("~ {} ({})", is->label(),
                                  patch_of(after, *is).empty() ? "no patch" : "patched"));
    } else if (solve::identity_of(*was) != solve::identity_of(*is) || was->sha256 != is->sha256) {
      lines.push_back(fmt::format("~ {} (another build)", is->label()));
    }
  }
  return lines;
}

void report_refusal(const Error& error, const sync::History& history, Console& console) {
  console.print(format_json({{"ready", false},
                             {"faults", Strings{error.what()}},
                             {"attempts", attempts_as_json(history)}}));
}

int report_sync(const sync::Workspace& workspace, const sync::Job& job, const sync::Result& result,
                const sync::History& history, const Arguments& arguments, Console& console) {
  for (const std::string& name : job.settings.removed) {
    if (result.lock.provider_of(name) != nullptr)
      console.note(fmt::format("{0} stays, since it is still needed; see `envctl why {0}`", name));
  }
  const bool idle = !job.dry_run && !job.lock_only && result.generation.empty();
  if (idle)
    console.note(fmt::format("Nothing to do: {} is up to date{}", workspace.prefix(),
                             result.verdict.reservations()));
  if (idle && !arguments.has("--json")) return kDone;

  const Manifest& manifest = workspace.manifest_of(result.lock);
  const auto stack = catalog::stack_of(manifest.names.stack, result.lock);
  const auto checkouts = checkouts_of(manifest, result.lock);
  const auto builds =
      job.dry_run ? builds_to_come(workspace, result.lock) : std::vector<build::PlannedBuild>();
  if (arguments.has("--json")) {
    Json report = lock_as_json(result.lock, stack);
    report["checkouts"] = checkouts_as_json(checkouts, result.lock);
    report["not_tried"] = result.verdict.untried;
    if (!job.dry_run && !job.lock_only) report["ready"] = result.verdict.reservations().empty();
    report["doubts"] = result.verdict.doubts;
    report["faults"] = Json::array();
    for (const resolve::Fault& each : result.verdict.faults) report["faults"].push_back(each.text);
    report["attempts"] = attempts_as_json(history);
    if (job.dry_run) report["builds"] = builds_as_json(builds);
    console.print(format_json(report));
  }
  if (idle) return kDone;
  if (result.previous || (job.dry_run && !arguments.has("--json"))) {
    for (const std::string& line : differences(result.previous.value_or(Lock()), result.lock)) {
      job.dry_run && !arguments.has("--json") ? console.print(line + "\n") : console.note(line);
    }
  }
  for (const build::PlannedBuild& each : builds) console.note(describe_build(each));
  for (const Checkout& each : checkouts) console.note(describe_checkout(each, result.lock));
  if (job.lock_only && !job.dry_run) {
    console.note(fmt::format("Locked in {}: {}", workspace.lock_file().filename(),
                             stack_line(result.lock, stack)));
    return kDone;
  }
  if (!job.dry_run) note_restart(workspace.prefix(), console);
  // `--quiet` must not hide what is wrong.
  if (!job.dry_run && !result.verdict.reservations().empty())
    console.set_volume(Console::Volume::usual);
  console.note(job.dry_run
                   ? "Would install " + stack_line(result.lock, stack)
                   : last_line(result.verdict, workspace.prefix(), stack_line(result.lock, stack)));
  return kDone;
}

}  // namespace envctl::cli
