#pragma once

// Wheels that a package's makers publish outside PyPI, one for each torch, CUDA and Python.

#include "build/context.hpp"

namespace envctl::build {

/// The wheels that the recipe's patterns name for this lock, best first, with no hash yet. There
/// are none for a package whose source or build settings the project has changed.
std::vector<PrebuiltWheel> prebuilt_candidates(const Lock& lock, const Record& record);

/// Whether the makers' servers may be asked: not offline, and not with ENVCTL_PREBUILT=0.
bool may_download_prebuilt(const fetch::Options& options);

/// Saves the wheel as `destination`, from the mirror or else from its makers. False if neither has
/// it or can be reached. Throws if it has a hash, and the file does not match that.
bool download_prebuilt(const PrebuiltWheel& wheel, const Path& destination, const Context& context);

/// The wheel's entry, fetched if the store lacks it. A wheel with no hash gets that of its file.
std::optional<store::Entry> fetch_prebuilt(PrebuiltWheel& wheel, const Context& context);

/// A mirror's name for it.
std::string prebuilt_name(const PrebuiltWheel& wheel);

}  // namespace envctl::build
