// How the findings of a check are shown, by `check` itself and by commands that run one.
#pragma once

#include <string>

#include "check/finding.hpp"

namespace envctl::cli {

/// Every error and urgent warning, and the first few others. Empty if there are no findings.
std::string format_findings(const check::Report& report);
/// "2 errors and 1 warning in 295 libraries of 31 packages".
std::string summarize(const check::Report& report);
std::string format_findings_json(const check::Report& report);

}  // namespace envctl::cli
