// A job for uv, and the site's pip settings, as uv's own files and variables.
#pragma once

#include "base/variables.hpp"
#include "clients/pip_settings.hpp"
#include "clients/uv.hpp"

namespace envctl::clients {

/// Writes `pyproject.toml`, `uv.toml` and `pylock.toml`, which holds the preferred versions.
void write_uv_files(const IndexQuery& job, const PipSettings& pip, const Path& directory);

Variables uv_variables(const PipSettings& pip);

/// Differs for jobs in which one name and version may mean different files.
std::string indexes_key(const IndexQuery& job, const PipSettings& pip);

}  // namespace envctl::clients
