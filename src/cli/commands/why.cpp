#include "ops/why.hpp"

#include "base/json.hpp"
#include "cli/reading.hpp"
#include "cli/syncing.hpp"
#include "sync/outcome.hpp"

namespace envctl::cli {
namespace {

std::string sentence_for(const ops::Claim& claim) {
  Requirement wanted = claim.dependency.requirement;
  wanted.marker.clear();
  std::string text = fmt::format("  {} {} {}", fmt::join(claim.chain, " -> "),
                                 claim.limit ? "allows only" : "needs", wanted.str());
  if (!claim.dependency.reason.empty()) text += ": " + claim.dependency.reason;
  return text + "\n";
}

// After a command that failed, the question is about the lock that did not work.
Lock lock_to_explain(const Arguments& arguments, Console& console) {
  const bool is_named = arguments.has("--generation");
  try {
    Lock live = lock_to_read(arguments);
    ops::locked_package(live, arguments.operands[0]);
    return live;
  } catch (const Error&) {
    auto failed =
        is_named ? std::nullopt : sync::last_failed_lock(any_workspace(arguments, console));
    if (!failed) throw;
    console.note("This is about the last environment that did not work, which was not installed");
    return *std::move(failed);
  }
}

int explain_package(const Arguments& arguments, Console& console) {
  const Lock lock = lock_to_explain(arguments, console);
  const Record& package = ops::locked_package(lock, arguments.operands[0]);
  const auto claims =
      ops::claims_on(package, lock, any_workspace(arguments, console).manifest_of(lock));
  Json listed = Json::array();
  std::string text = fmt::format("{} ({})\n", package.label(), source_name(package.source()));
  for (const ops::Claim& claim : claims) {
    text += sentence_for(claim);
    listed.push_back({{"chain", claim.chain},
                      {"kind", claim.limit ? "limits" : "needs"},
                      {"spec", claim.dependency.requirement.str()},
                      {"reason", claim.dependency.reason}});
  }
  if (!package.notice.empty()) text += fmt::format("  {}\n", trim(package.notice));
  if (package.build_only) text += "  it is needed only while other packages are built\n";
  if (package.source() == Source::base) text += "  it is part of the base\n";
  console.print(arguments.has("--json") ? format_json({{"name", package.name},
                                                       {"version", package.version.str()},
                                                       {"notice", package.notice},
                                                       {"claims", listed}})
                                        : text);
  return kDone;
}

}  // namespace

CommandSpec why_command() {
  return {.name = "why",
          .summary = "Say what needs a package, and what bounds its version",
          .operands = {"NAME", "A package, or a capability such as `cuda`", 1, 1},
          .options = reading_options(),
          .examples = {"envctl why numpy"},
          .action = explain_package};
}

}  // namespace envctl::cli
