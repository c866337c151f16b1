// A wheel's name, METADATA, WHEEL and RECORD may each be refused. A RECORD must read back the same.
#include "spec/wheel.hpp"

#include <cstdlib>

#include "base/error.hpp"

namespace {

template <typename Parse>
void try_to(Parse parse) {
  try {
    parse();
  } catch (const envctl::Error&) {  // NOLINT(bugprone-empty-catch): refusing is allowed
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace envctl;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try_to([&] { WheelName::parse(text); });
  try_to([&] { WheelMetadata::parse(text); });
  try_to([&] { WheelInfo::parse(text); });
  try_to([&] {
    std::vector<RecordRow> rows = parse_wheel_record(text);
    // A first row of our own, since a BOM is dropped only there.
    rows.insert(rows.begin(), {.path = "first"});
    if (parse_wheel_record(format_wheel_record(rows)) != rows) std::abort();
  });
  return 0;
}
