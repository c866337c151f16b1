#pragma once

#include "base/path.hpp"
#include "spec/target.hpp"

namespace envctl::host {

/// This node: its GPUs, driver, glibc and CPU level. What cannot be found is left unset.
Target probe_target();

/// The GPUs and the driver alone. The kernel's files under `root` answer if they can, since
/// nvidia-smi takes up to seconds; it is run only where it exists and they do not tell all, as
/// under gVisor or for a model that the manifest does not list.
Target probe_gpus(const Path& root = "/");

}  // namespace envctl::host
