// Construction may refuse a file; after that nothing may throw, crash or take long.
#include <cstdlib>
#include <optional>

#include "elf/object.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace envctl;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  std::optional<elf::Object> object;
  try {
    object.emplace(bytes);
  } catch (const Error&) {
    return 0;
  }
  const auto require_inside = [&](std::string_view text) {
    if (!text.empty() && (text.begin() < bytes.begin() || text.end() > bytes.end())) std::abort();
  };
  for (const std::string_view name : object->needed()) require_inside(name);
  for (const elf::VersionNeed& need : object->version_needs()) require_inside(need.version);
  object->bindings();
  for (const auto& symbols : {object->imports(), object->exports()}) {
    for (const elf::Symbol& symbol : symbols) {
      require_inside(symbol.name);
      object->defines(elf::Query(symbol.name, symbol.version));
    }
  }
  return 0;
}
