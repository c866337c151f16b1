#include "spec/builtin.hpp"

namespace envctl {

std::string_view builtin_text(std::string_view name) {
  for (const EmbeddedFile& file : builtin_manifest_files()) {
    if (file.name == name) return file.bytes();
  }
  throw Error("this build of envctl lacks `manifests/{}`", name);
}

Toml builtin_table(std::string_view name) {
  return Toml::parse(builtin_text(name), fmt::format("manifests/{}", name));
}

}  // namespace envctl
