// A requirement, a range of versions or a marker may be refused. A requirement must read back the
// same, since the project file and the lock hold it as text.
#include <cstdlib>

#include "base/error.hpp"
#include "spec/marker.hpp"
#include "spec/requirement.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace envctl;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const Version python = Version::parse("3.11.9");
  std::string written;
  try {
    const Requirement wanted = Requirement::parse(text);
    written = wanted.str();
    wanted.versions.contains(python);
    marker_holds(wanted.marker, {python}, "extra");
  } catch (const Error&) {
    return 0;
  }
  if (Requirement::parse(written).str() != written) std::abort();
  return 0;
}
