#include "spec/wheel.hpp"

#include <charconv>

#include "base/error.hpp"
#include "spec/mail_fields.hpp"
#include "spec/requirement.hpp"

namespace envctl {
namespace {

Strings split_tag_set(std::string_view set) {
  const auto tags = split(set, '.');
  return {tags.begin(), tags.end()};
}

// Takes one row off the front of `text`.
Strings take_csv_row(std::string_view& text) {
  Strings cells(1);
  bool quoted = false;
  while (!text.empty()) {
    const char letter = text[0];
    text.remove_prefix(1);
    if (letter == '"' && quoted && text.starts_with('"')) {
      cells.back() += '"';
      text.remove_prefix(1);
    } else if (letter == '"' && (quoted || cells.back().empty())) {
      quoted = !quoted;
    } else if (!quoted && letter == ',') {
      cells.emplace_back();
    } else if (!quoted && (letter == '\n' || letter == '\r')) {
      break;
    } else {
      cells.back() += letter;
    }
  }
  if (quoted) throw Error("a quoted path is never closed").hint("reinstall or rebuild the package");
  return cells;
}

std::string csv_cell(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

}  // namespace

WheelName WheelName::parse(std::string_view file) {
  const auto parts = split(file.substr(0, file.rfind('.')), '-');
  const bool shaped = file.ends_with(".whl") && (parts.size() == 5 || parts.size() == 6);
  if (!shaped || contains(parts, "")) {
    throw Error("`{}` is not the name of a wheel", file)
        .hint("give it back its original name, of the form NAME-VERSION-PYTHON-ABI-PLATFORM.whl");
  }
  const auto tags = std::span(parts).last(3);
  return {.name = normalize_name(parts[0]),
          .version = Version::parse(parts[1]),
          .build = std::string(parts.size() == 6 ? parts[2] : ""),
          .pythons = split_tag_set(tags[0]),
          .abis = split_tag_set(tags[1]),
          .platforms = split_tag_set(tags[2])};
}

bool WheelName::runs_on(Arch arch) const {
  const std::string machine(names_of(arch).machine);
  const Strings ours{"any", "linux_" + machine, "manylinux*_" + machine};
  return std::ranges::any_of(
      platforms, [&](const std::string& tag) { return glob_match_any(ours, lower(tag)); });
}

void WheelName::require_platform(Arch arch, std::string_view file) const {
  const auto refuse = [&](const Strings& tags) {
    throw Error("`{}` is built for `{}`, not for CPython 3 on {} Linux", file, fmt::join(tags, "."),
                arch)
        .hint(
            "use a wheel whose name ends in `none-any`, `linux_{0}` or `manylinux…{0}`, or its "
            "source",
            names_of(arch).machine);
  };
  const auto require = [&](const Strings& tags, const Strings& ours, const Strings& not_ours) {
    const auto fits = [&](const std::string& tag) {
      return glob_match_any(ours, lower(tag)) && !glob_match_any(not_ours, lower(tag));
    };
    if (std::ranges::none_of(tags, fits)) refuse(tags);
  };
  if (!runs_on(arch)) refuse(platforms);
  require(pythons, {"py3*", "cp3*"}, {});
  // Free-threaded and debug builds of Python have ABIs of their own.
  require(abis, {"none", "abi3", "cp3*"}, {"*t", "*d"});
}

std::string WheelName::python_range() const {
  Strings ranges;
  for (const std::string& tag : pythons) {
    if (tag == "py3" || tag == "cp3") return "";
    if (!tag.starts_with("py3") && !tag.starts_with("cp3")) continue;
    const bool is_exact = tag.starts_with("cp") && !contains(abis, "abi3");
    ranges.push_back(fmt::format(fmt::runtime(is_exact ? "==3.{}.*" : ">=3.{}"), tag.substr(3)));
  }
  return fmt::to_string(fmt::join(ranges, "|"));
}

std::optional<Version> WheelName::glibc() const {
  std::optional<Version> oldest;
  for (const std::string& platform : platforms) {
    const auto parts = split(platform, '_');
    if (parts[0] != "manylinux" || parts.size() < 3) return std::nullopt;
    const auto named = Version::try_parse(fmt::format("{}.{}", parts[1], parts[2]));
    if (named && (!oldest || *named < *oldest)) oldest = named;
  }
  return oldest;
}

WheelMetadata WheelMetadata::parse(std::string_view text) {
  MailFields fields(text);
  WheelMetadata metadata{.name = normalize_name(fields.required("Name")),
                         .version = Version::parse(fields.required("Version")),
                         .requires_python = fields.first_line("Requires-Python"),
                         .requires_dist = fields.all("Requires-Dist"),
                         .extras = fields.all("Provides-Extra")};
  for (std::string& extra : metadata.extras) extra = normalize_name(extra);
  return metadata;
}

WheelInfo WheelInfo::parse(std::string_view text) {
  const Version format = Version::parse(MailFields(text).required("Wheel-Version"));
  if (format.part(0) != 1) {
    throw Error("the wheel has format {}, and this envctl reads format 1", format.str())
        .hint("upgrade envctl, or use an older release of the package");
  }
  return {.newer_minor = format.part(1) > 0};
}

std::vector<RecordRow> parse_wheel_record(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<RecordRow> rows;
  while (!text.empty()) {
    Strings cells = take_csv_row(text);
    cells.resize(3);
    std::ranges::replace(cells[0], '\\', '/');
    std::string_view path = cells[0];
    while (path.starts_with("./")) path.remove_prefix(2);
    if (trim(path).empty()) continue;
    rows.push_back({std::string(path), std::move(cells[1]), parse_number(trim(cells[2]))});
  }
  return rows;
}

std::string format_wheel_record(std::span<const RecordRow> rows) {
  std::string text;
  for (const RecordRow& row : rows) {
    text += fmt::format("{},{},{}\n", csv_cell(row.path), csv_cell(row.hash),
                        row.size ? std::to_string(*row.size) : "");
  }
  return text;
}

std::string record_hash(std::string_view sha256) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string text = "sha256=";
  unsigned bits = 0;
  int count = 0;
  for (const char& digit : sha256) {
    unsigned value = 0;
    std::from_chars(&digit, &digit + 1, value, 16);
    bits = (bits << 4 | value) & 0xfff;
    count += 4;
    if (count < 6) continue;
    count -= 6;
    text += kDigits[bits >> count & 63];
  }
  if (count > 0) text += kDigits[bits << (6 - count) & 63];
  return text;
}

}  // namespace envctl
