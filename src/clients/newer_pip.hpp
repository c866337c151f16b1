// Clusters have pip 9 (RHEL 8) and pip 20, which cannot fetch a wheel for another Python or a newer
// glibc. They can still fetch a newer pip, from the site's own index and with its own settings.
#pragma once

#include <optional>

#include "base/process.hpp"

namespace envctl::clients {

/// If `site` is too old, the command for a private copy under `directory`; else nothing.
std::optional<Command> newer_pip(const Command& site, const Path& directory);

}  // namespace envctl::clients
