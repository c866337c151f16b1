#include "cli/findings.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "base/path.hpp"

namespace envctl::cli {

std::string format_findings(const check::Report& report) {
  constexpr size_t kShownWarnings = 3;
  const size_t grave = std::ranges::count_if(report.findings, [](const check::Finding& finding) {
    return finding.severity == check::Severity::error || finding.urgent;
  });
  const size_t shown = std::min(report.findings.size(), grave + kShownWarnings);
  std::string text;
  for (size_t index = 0; index < shown; ++index) {
    const check::Finding& finding = report.findings[index];
    text +=
        fmt::format("{}[{}]: {}\n  fix: {}\n", check::severity_name(finding.severity),
                    check::kind_name(finding.kind), fmt::join(finding.lines, "\n  "), finding.fix);
  }
  if (shown < report.findings.size()) {
    text += fmt::format("{}; `envctl check --json` lists all\n",
                        counted(report.findings.size() - shown, "more warning"));
  }
  return text;
}

std::string summarize(const check::Report& report) {
  const size_t errors = report.count(check::Severity::error);
  const size_t warnings = report.count(check::Severity::warning);
  return fmt::format("{}{} in {} of {}", errors == 0 ? "No errors" : counted(errors, "error"),
                     warnings == 0 ? "" : " and " + counted(warnings, "warning"),
                     counted(report.libraries, "shared object"),
                     counted(report.packages, "package"));
}

std::string format_findings_json(const check::Report& report) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json findings = Json::array();
  for (const check::Finding& finding : report.findings) {
    findings.push_back({{"kind", check::kind_name(finding.kind)},
                        {"severity", check::severity_name(finding.severity)},
                        {"object", finding.object},
                        {"package", or_null(finding.label)},
                        {"message", finding.message()},
                        {"fix", finding.fix},
                        {"urgent", finding.urgent},
                        {"distribution", or_null(finding.package)},
                        {"culprit", or_null(finding.culprit)},
                        {"missing", or_null(finding.missing)}});
  }
  return format_json({{"findings", findings}});
}

}  // namespace envctl::cli
