#include "model/builtin.hpp"

namespace envctl {

Toml builtin_table(std::string_view name) {
  for (const EmbeddedFile& file : builtin_manifest_files()) {
    if (file.name == name) return Toml::parse(file.bytes(), fmt::format("manifests/{}", name));
  }
  throw Error("this build of envctl lacks `manifests/{}`", name);
}

}  // namespace envctl
