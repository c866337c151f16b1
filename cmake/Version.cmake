# Run at every build: writes OUTPUT, and leaves it alone unless the commit has changed.
execute_process(COMMAND git --git-dir ${SOURCE}/.git --work-tree ${SOURCE} describe --always
    --dirty --exclude * --abbrev=10
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit "unknown commit")
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "cli/version.hpp"
const char* envctl::cli::version_line() { return "envctl ${VERSION} (${commit})"; }
]])
