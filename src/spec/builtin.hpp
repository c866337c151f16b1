#pragma once

#include <span>
#include <string_view>

#include "base/embedded.hpp"
#include "base/toml.hpp"

namespace envctl {

/// Every file of manifests/, as it was when envctl was built.
std::span<const EmbeddedFile> builtin_manifest_files();

/// One of them, such as "cuda.toml".
std::string_view builtin_text(std::string_view name);
Toml builtin_table(std::string_view name);

}  // namespace envctl
