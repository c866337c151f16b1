// The site's own clients, which already know its proxies, certificates, credentials and mirrors.
#pragma once

#include <optional>
#include <string>

#include "base/process.hpp"

namespace envctl::clients {

/// The command that starts pip; append a verb and its arguments to `argv`. Its variables keep the
/// site's settings, but not constraints meant for another installation.
std::optional<Command> find_pip();
/// The same, or else conda-forge's, which is kept in `cache`.
Command require_pip(const Path& cache);

/// The command that starts micromamba, mamba or conda. Its variables let the client solve for any
/// CUDA and glibc, since the target need not be this node.
std::optional<Command> find_conda();
Command require_conda();

}  // namespace envctl::clients
