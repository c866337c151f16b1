#pragma once

namespace envctl::cli {

/// "envctl 0.1.0 (COMMIT)"; cmake/Version.cmake writes it.
const char* version_line();

}  // namespace envctl::cli
