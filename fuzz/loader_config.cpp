// Whatever parses must survive being written and read again.
#include <cstdlib>

#include "launch/config.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace envctl::launch;
  const ParsedConfig parsed = parse_config({reinterpret_cast<const char*>(data), size});
  if (!parsed.error.empty()) return 0;
  const ParsedConfig again = parse_config(format_config(parsed.config));
  if (!again.error.empty() || again.config != parsed.config) std::abort();
  return 0;
}
