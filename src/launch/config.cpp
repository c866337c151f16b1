#include "launch/config.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "launch/names.hpp"
#include "launch/system.hpp"

namespace envctl::launch {
namespace {

constexpr std::string_view kConfigHeader = "envctl-loader\t";
constexpr std::string_view kConfigFormat = "1";

constexpr std::array<std::string_view, 4> kKindKeys{"native", "python", "script", "link"};
constexpr std::array<std::pair<std::string_view, std::string Config::*>, 6> kTextKeys{{
    {"lock", &Config::lock_digest},
    {"least-driver", &Config::least_driver},
    {"compat", &Config::compat_folder},
    {"least-glibc", &Config::least_glibc},
    {"glibc", &Config::glibc_folder},
    {"glibc-version", &Config::glibc_version},
}};
constexpr std::array<std::pair<std::string_view, Words Config::*>, 5> kListKeys{{
    {"libraries", &Config::library_folders},
    {"moved", &Config::moved_libraries},
    {"preload", &Config::preload},
    {"path", &Config::program_folders},
    {"compat-branch", &Config::compat_branches},
}};

// A key and its fields; those that the line lacks are empty.
using Line = std::array<std::string, 5>;

// Takes a line off the front. False if it is cut off or has too many fields.
bool take_line(std::string_view& text, Line& line) {
  size_t field = 0;
  for (std::string& each : line) each.clear();
  while (!text.empty()) {
    const auto is_special = [](char each) { return each == '\n' || each == '\t' || each == '\\'; };
    const size_t plain = std::ranges::find_if(text, is_special) - text.begin();
    if (plain == text.size()) return false;
    line[field] += text.substr(0, plain);
    const char special = text[plain];
    text.remove_prefix(plain + 1);
    if (special == '\n') return true;
    if (special == '\t' && ++field == line.size()) return false;
    if (special == '\\' && !text.empty()) {
      line[field] += text.front() == 'n' ? '\n' : text.front() == 't' ? '\t' : text.front();
      text.remove_prefix(1);
    }
  }
  return false;
}

bool apply_line(const Line& line, Config& config) {
  const std::string& key = line[0];
  if (const auto* kind = std::ranges::find(kKindKeys, key); kind != kKindKeys.end()) {
    config.programs.push_back(
        {line[1], static_cast<Program::Kind>(kind - kKindKeys.begin()), line[2], line[3], line[4]});
    return true;
  }
  if (key == "set" || key == "default") {
    // Settings that follow a program are that program's.
    auto& settings = config.programs.empty() ? config.settings : config.programs.back().settings;
    settings.push_back({line[1], line[2], key == "set"});
    return true;
  }
  if (key == "variable") {
    config.variables.push_back({line[1], line[2]});
    return true;
  }
  for (const auto& [name, member] : kTextKeys) {
    if (key != name) continue;
    config.*member = line[1];
    return true;
  }
  for (const auto& [name, member] : kListKeys) {
    if (key != name) continue;
    (config.*member).push_back(line[1]);
    return true;
  }
  config.uses_gpu |= key == "gpu";
  return key == "gpu";
}

void put_line(std::string& out, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    for (const char each : part) {
      if (each == '\n' || each == '\t' || each == '\\') out += '\\';
      out += each == '\n' ? 'n' : each == '\t' ? 't' : each;
    }
    out += '\t';
  }
  while (out.ends_with('\t')) out.pop_back();
  out += '\n';
}

void put_settings(std::string& out, const std::vector<Setting>& settings) {
  for (const Setting& each : settings) {
    put_line(out, {each.forced ? "set" : "default", each.name, each.value});
  }
}

}  // namespace

const Program* Config::find_program(std::string_view name) const {
  const auto found = std::ranges::find(programs, name, &Program::name);
  return found != programs.end() ? &*found : nullptr;
}

ParsedConfig parse_config(std::string_view text) {
  Line line;
  if (!text.starts_with(kConfigHeader) || !take_line(text, line)) {
    return {.error = "it is not a loader config"};
  }
  if (line[1] != kConfigFormat) {
    return {.error = concat({"it has format ", line[1], ", which needs a newer envctl"})};
  }
  ParsedConfig parsed;
  parsed.config.programs.reserve(std::ranges::count(text, '\n'));
  for (uint64_t number = 2; take_line(text, line); ++number) {
    if (line[0] == "end" && text.empty()) return parsed;
    if (!apply_line(line, parsed.config)) {
      return {.error = concat({"line ", decimal(number), " is damaged"})};
    }
  }
  return {.error = "it is cut off or damaged"};
}

ParsedConfig read_config(const std::string& root) {
  const std::string path = concat({root, "/", kConfigFile});
  const std::optional<std::string> text = sys::read_file(path);
  ParsedConfig parsed = text ? parse_config(*text) : ParsedConfig{.error = "it cannot be opened"};
  if (!parsed.error.empty()) parsed.error = concat({"cannot use `", path, "`: ", parsed.error});
  return parsed;
}

std::string format_config(const Config& config) {
  std::string out = concat({kConfigHeader, kConfigFormat, "\n"});
  if (config.uses_gpu) put_line(out, {"gpu"});
  for (const auto& [key, member] : kTextKeys) {
    if (!(config.*member).empty()) put_line(out, {key, config.*member});
  }
  for (const auto& [key, member] : kListKeys) {
    for (const std::string& each : config.*member) put_line(out, {key, each});
  }
  for (const Setting& each : config.variables) put_line(out, {"variable", each.name, each.value});
  put_settings(out, config.settings);
  for (const Program& each : config.programs) {
    put_line(out, {kKindKeys[static_cast<size_t>(each.kind)], each.name, each.target,
                   each.interpreter, each.option});
    put_settings(out, each.settings);
  }
  return out + "end\n";
}

}  // namespace envctl::launch
