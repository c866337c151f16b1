#pragma once

#include <span>
#include <string_view>

#include "base/embedded.hpp"
#include "model/toml.hpp"

namespace envctl {

/// Every TOML file of manifests/, as it was when envctl was built.
std::span<const EmbeddedFile> builtin_manifest_files();

/// One of them, such as "cuda.toml".
Toml builtin_table(std::string_view name);

}  // namespace envctl
