#include "sync/generations.hpp"

#include <array>
#include <ctime>

#include "base/json.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "project/lock.hpp"

namespace envctl::cli {
namespace {

std::string format_time(std::time_t time, const char* format) {
  std::tm parts{};
  std::array<char, 40> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), format, ::localtime_r(&time, &parts))};
}

Strings request_of(const env::Generation& generation) {
  return is_file(generation.lock_file()) ? read_lock(generation.lock_file()).request.lines()
                                         : Strings();
}

// How its request differs from its parent's, as in "+wandb -timm".
std::string change_in(const Strings& request, const Strings& before) {
  Strings words;
  const auto add = [&](const char* sign, const Strings& these, const Strings& those) {
    for (const std::string& line : these) {
      if (contains(those, line)) continue;
      words.push_back(sign +
                      (line.starts_with("package ") ? line.substr(line.find(' ') + 1) : line));
    }
  };
  add("+", request, before);
  add("-", before, request);
  constexpr size_t kShown = 5;
  if (words.size() > kShown + 1) {
    words[kShown] = fmt::format("{} more", words.size() - kShown);
    words.resize(kShown + 1);
  }
  return words.empty() ? "the same request" : fmt::to_string(fmt::join(words, ", "));
}

int list_generations(const Arguments& arguments, Console& console) {
  const env::Prefix prefix(locate_prefix(arguments));
  if (prefix.generations().empty()) prefix.live();
  Json listed = Json::array();
  std::vector<Strings> rows{{"NAME", "MADE", "STATE", "CHANGE"}};
  for (const env::Generation& each : prefix.generations()) {
    const auto parent = sync::parent_of(prefix, each);
    const auto retired = prefix.retired_at(each);
    const bool pinned = prefix.is_pinned(each);
    const Strings request = request_of(each);
    const std::time_t made =
        fs::last_write_time(is_file(each.lock_file()) ? each.lock_file() : each.root);
    std::string state = pinned ? "live, pinned" : "live";
    if (retired) {
      const auto until = env::Prefix::Clock::to_time_t(*retired + env::Prefix::kKeepRetired);
      state = pinned ? "pinned" : format_time(until, "kept until %F");
    }
    rows.push_back({each.name, format_time(made, "%F %R"), state,
                    change_in(request, parent ? request_of(*parent) : Strings())});
    listed.push_back({{"name", each.name},
                      {"made", format_time(made, "%FT%T%z")},
                      {"live", !retired},
                      {"pinned", pinned},
                      {"parent", parent ? Json(parent->name) : Json()},
                      {"request", request}});
  }
  if (arguments.has("--json")) {
    console.print(format_json({{"generations", listed}}));
  } else {
    console.print_table(rows);
  }
  return kDone;
}

}  // namespace

CommandSpec generations_command() {
  return {.name = "generations",
          .summary = "List the environment's generations, and what each changed",
          .options = {env_option(), prefix_option(), json_option()},
          .examples = {"envctl generations"},
          .action = list_generations};
}

}  // namespace envctl::cli
