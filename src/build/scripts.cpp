#include "build/scripts.hpp"

#include "base/embedded.hpp"
#include "base/error.hpp"

namespace envctl {

std::span<const EmbeddedFile> build_scripts();

std::string build::script_text(std::string_view name) {
  for (const EmbeddedFile& file : build_scripts()) {
    if (file.name == name) return std::string(file.bytes());
  }
  throw Error("this build of envctl lacks `{}`", name);
}

}  // namespace envctl
