#include "check/verdict_cache.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"

namespace envctl::check {
namespace {

constexpr int kVerdictFormat = 2;
constexpr std::string_view kGenerationMark = "{generation}";

Finding relocated(Finding finding, std::string_view from, std::string_view to) {
  for (std::string& line : finding.lines) line = replace_all(line, from, to);
  finding.object = replace_all(finding.object, from, to);
  finding.fix = replace_all(finding.fix, from, to);
  return finding;
}

}  // namespace

std::string stamp_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "";
  return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void save_verdict(const Path& file, const Path& generation, const Report& report,
                  const Strings& outside) {
  Json stamps = Json::array();
  for (const std::string& path : outside) stamps.push_back({path, stamp_of(path)});
  Json warnings = Json::array();
  for (const Finding& each : report.findings) {
    const Finding finding = relocated(each, generation.native(), kGenerationMark);
    warnings.push_back({finding.kind, finding.object, finding.package, finding.lines, finding.fix,
                        finding.label, finding.culprit, finding.missing, finding.urgent});
  }
  try {
    make_folders(file.parent_path());
    replace_file(file, format_json({{"format", kVerdictFormat},
                                    {"libraries", report.libraries},
                                    {"packages", report.packages},
                                    {"warnings", warnings},
                                    {"stamps", stamps}}));
  } catch (const Error&) {
    return;  // The store may be another user's.
  }
}

std::optional<Report> load_verdict(const Path& file, const Path& generation) {
  try {
    const auto text = read_file_if_exists(file);
    if (!text) return std::nullopt;
    const Json kept = parse_json(*text, file.native());
    if (kept.at("format") != kVerdictFormat) return std::nullopt;
    for (const Json& stamp : kept.at("stamps")) {
      if (stamp_of(stamp.at(0)) != stamp.at(1).get<std::string>()) return std::nullopt;
    }
    Report report{.libraries = kept.at("libraries"), .packages = kept.at("packages")};
    for (const Json& row : kept.at("warnings")) {
      const Finding finding{
          row.at(0), Severity::warning, row.at(1), row.at(2), row.at(3).get<Strings>(),
          row.at(4), row.at(5),         row.at(6), row.at(7), row.at(8)};
      if (finding.kind > kLastKind) return std::nullopt;
      report.findings.push_back(relocated(finding, kGenerationMark, generation.native()));
    }
    return report;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace envctl::check
