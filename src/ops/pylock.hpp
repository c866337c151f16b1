#pragma once

#include "sync/workspace.hpp"

namespace envctl::ops {

/// The lock's Python packages as a `pylock.toml` (PEP 751) that is to lie in `folder`. That format
/// needs each file's address, which a lock does not keep, so this asks the indexes.
std::string format_pylock(const sync::Workspace& workspace, const Lock& lock, const Path& folder);

}  // namespace envctl::ops
