#include "base/json.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/reading.hpp"
#include "cli/syncing.hpp"
#include "env/patches.hpp"
#include "ops/listing.hpp"

namespace envctl::cli {
namespace {

// Conda's `pytorch` is what people call torch.
bool matches(const Record& record, const Strings& words) {
  return words.empty() || std::ranges::any_of(words, [&](const std::string& word) {
           const auto has_word = [&](const std::string& name) {
             return glob_match("*" + normalize_name(word) + "*", normalize_name(name));
           };
           return has_word(record.name) ||
                  std::ranges::any_of(record.provides, has_word, &Capability::name);
         });
}

std::string place_of(const Record& record) {
  if (record.source() == Source::git)
    return record.location() + "@" + record.git().commit.substr(0, 12);
  return record.is_editable() ? record.location() + " (editable)" : record.location();
}

int print_tree(const Lock& lock, const Arguments& arguments, Console& console) {
  if (arguments.has("--outdated") || arguments.has("--json"))
    throw Error("`--tree` takes neither `--outdated` nor `--json`").hint("leave one out").usage();
  std::vector<const Record*> roots;
  for (const Record& each : lock.packages) {
    if (!arguments.operands.empty() && matches(each, arguments.operands)) roots.push_back(&each);
  }
  if (roots.empty() && !arguments.operands.empty()) return kDone;
  std::string text;
  for (const auto& [record, depth, is_repeated] : ops::dependency_tree(lock, roots))
    text += fmt::format("{:{}}{}{}{}\n", "", 2 * depth, record->label(),
                        lock.patches.contains(record->name) ? " (patched)" : "",
                        is_repeated ? " (see above)" : "");
  console.print(text);
  return kDone;
}

Strings open_for_edits(const Arguments& arguments) {
  if (!env::Prefix(locate_prefix(arguments)).current()) return {};
  return env::open_packages(locate_generation(arguments).root);
}

int list_packages(const Arguments& arguments, Console& console) {
  Lock lock = lock_to_read(arguments);
  std::ranges::stable_sort(lock.packages, {}, &Record::name);
  if (arguments.has("--tree")) return print_tree(lock, arguments, console);
  const bool only_outdated = arguments.has("--outdated");
  const auto later = only_outdated ? ops::later_releases(any_workspace(arguments, console), lock)
                                   : std::map<std::string, Version>();
  const Strings open = open_for_edits(arguments);
  Json packages = Json::array();
  std::vector<Strings> rows{{"NAME", "VERSION", only_outdated ? "LATEST" : "SOURCE"}};
  for (const Record& record : lock.packages) {
    if (record.source() == Source::group || record.build_only ||
        !matches(record, arguments.operands) || (only_outdated && !later.contains(record.key())))
      continue;
    const std::string source(source_name(record.source()));
    const std::string latest = only_outdated ? later.at(record.key()).str() : "";
    const bool is_patched = lock.patches.contains(record.name);
    const char* mark = contains(open, record.key()) ? " (open for edits)"
                       : is_patched                 ? " (patched)"
                                                    : "";
    rows.push_back({record.name, record.version.str(), only_outdated ? latest : source,
                    std::string(trim(place_of(record) + mark))});
    packages.push_back({{"name", record.name},
                        {"version", record.version.str()},
                        {"source", source},
                        {"location", record.location().empty() ? Json() : Json(record.location())},
                        {"editable", record.is_editable()},
                        {"patched", is_patched}});
    if (only_outdated) packages.back()["latest"] = latest;
  }
  if (arguments.has("--json")) {
    console.print(format_json({{"packages", packages}}));
  } else {
    console.print_table(rows);
  }
  return kDone;
}

}  // namespace

CommandSpec list_command() {
  const std::vector<Option> own{{"--outdated", "", "Only those that have a later release"},
                                {"--tree", "", "Show each under the packages that need it"}};
  return {.name = "list",
          .summary = "List the environment's packages",
          .operands = {"WORD", "Only those whose name contains one of these", 0, Operands::kAny},
          .options = own + reading_options(),
          .examples = {"envctl list", "envctl list torch nccl --generation g2"},
          .action = list_packages};
}

}  // namespace envctl::cli
