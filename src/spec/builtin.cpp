#include "spec/builtin.hpp"

namespace envctl {

std::string_view builtin_text(std::string_view name) {
  return embedded_text(builtin_manifest_files(), name);
}

Toml builtin_table(std::string_view name) {
  return Toml::parse(builtin_text(name), fmt::format("manifests/{}", name));
}

}  // namespace envctl
