#include "host/distributions.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "spec/mail_fields.hpp"
#include "spec/requirement.hpp"

namespace envctl::host {
namespace {

/// A damaged installation is what callers want to look at, so what cannot be read counts as empty.
std::string metadata_text(const Path& path) {
  try {
    return is_file(path) ? read_text(path) : "";
  } catch (const Error&) {
    return "";
  }
}

void read_metadata_headers(std::string_view text, Distribution& distribution) {
  MailFields fields(text);
  if (const std::string name = fields.first_line("Name"); !name.empty())
    distribution.name = normalize_name(name);
  if (std::string version = fields.first_line("Version"); !version.empty())
    distribution.version = std::move(version);
  distribution.requirements = fields.all("Requires-Dist");
}

/// In requires.txt, a heading `[extra:marker]` applies to the lines below it.
Strings egg_requirements(std::string_view text) {
  Strings requirements;
  Strings conditions;
  for (const std::string_view untrimmed : split_lines(text)) {
    const std::string_view line = trim(untrimmed);
    if (line.starts_with('[') && line.ends_with(']')) {
      const auto [extra, marker] = split_once(line.substr(1, line.size() - 2), ":");
      conditions.clear();
      if (!marker.empty()) conditions.push_back(fmt::format("({})", marker));
      if (!extra.empty()) conditions.push_back(fmt::format("extra == \"{}\"", extra));
    } else if (!line.empty()) {
      requirements.push_back(fmt::format("{}{}{}", line, conditions.empty() ? "" : "; ",
                                         fmt::join(conditions, " and ")));
    }
  }
  return requirements;
}

/// The first field of a CSV row.
std::string recorded_path(std::string_view row) {
  if (!row.starts_with('"')) return std::string(split_once(row, ",").first);
  std::string path;
  for (size_t index = 1; index < row.size(); ++index) {
    if (row[index] == '"') {
      if (row.substr(index, 2) != "\"\"") break;
      ++index;
    }
    path += row[index];
  }
  return path;
}

bool is_egg(const Path& metadata) {
  return metadata.native().ends_with(".egg-info");
}

}  // namespace

Strings Distribution::read_files() const {
  const bool egg = is_egg(metadata);
  const std::string list = metadata_text(metadata / (egg ? "installed-files.txt" : "RECORD"));
  Strings files;
  for (const std::string_view line : split_lines(list)) {
    if (trim(line).empty()) continue;
    files.push_back(egg ? (metadata.filename() / std::string(line)).lexically_normal().string()
                        : recorded_path(line));
  }
  return files;
}

std::string Distribution::read_installer() const {
  return std::string(trim(metadata_text(metadata / "INSTALLER")));
}

std::vector<Distribution> read_distributions(const Path& site) {
  std::vector<Distribution> distributions;
  if (!is_folder(site)) return distributions;
  for (const std::string& entry : list_folder(site)) {
    // pip renames a package to `~…` while it removes it, and leaves that behind if it is killed.
    if (entry.starts_with('~') || (!entry.ends_with(".dist-info") && !is_egg(entry))) continue;
    const Path metadata = site / entry;
    const auto [name, rest] = split_once(std::string_view(entry).substr(0, entry.rfind('.')), "-");
    Distribution distribution{
        normalize_name(name), std::string(split_once(rest, "-").first), {}, metadata};
    const Path headers = !is_egg(entry)      ? metadata / "METADATA"
                         : is_file(metadata) ? metadata
                                             : metadata / "PKG-INFO";
    read_metadata_headers(metadata_text(headers), distribution);
    if (is_egg(entry) && distribution.requirements.empty())
      distribution.requirements = egg_requirements(metadata_text(metadata / "requires.txt"));
    distributions.push_back(std::move(distribution));
  }
  return distributions;
}

}  // namespace envctl::host
