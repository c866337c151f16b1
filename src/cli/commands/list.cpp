#include "base/json.hpp"
#include "cli/reading.hpp"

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

int list_packages(const Arguments& arguments, Console& console) {
  Lock lock = lock_to_read(arguments);
  std::ranges::stable_sort(lock.packages, {}, &Record::name);
  Json packages = Json::array();
  std::vector<Strings> rows{{"NAME", "VERSION", "SOURCE"}};
  for (const Record& record : lock.packages) {
    if (record.source() == Source::group || record.build_only ||
        !matches(record, arguments.operands))
      continue;
    const std::string source(source_name(record.source()));
    rows.push_back({record.name, record.version.str(), source, place_of(record)});
    packages.push_back({{"name", record.name},
                        {"version", record.version.str()},
                        {"source", source},
                        {"location", record.location().empty() ? Json() : Json(record.location())},
                        {"editable", record.is_editable()}});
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
  return {.name = "list",
          .summary = "List the environment's packages",
          .operands = {"WORD", "Only those whose name contains one of these", 0, Operands::kAny},
          .options = reading_options(),
          .examples = {"envctl list", "envctl list torch nccl --generation g2"},
          .action = list_packages};
}

}  // namespace envctl::cli
