// A requirements.txt or an environment.yml may be refused. Whatever it includes is the same text.
#include "interop/package_list.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace envctl;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const TextSource source = [&](const Path&) { return decode_text(bytes); };
  PackageList list;
  try {
    if (contains(bytes, "dependencies")) {
      read_conda_environment("environment.yml", source, {}, true, list);
    } else {
      read_requirements("requirements.txt", source, list);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): refusing is allowed
  }
  return 0;
}
