// `envctl patch`: from an edit of an installed package to a diff that the project keeps.
#pragma once

#include "sync/sync.hpp"

namespace envctl::ops {

/// Makes these packages private and writable, and returns their site-packages.
Path open_for_edits(const sync::Workspace& workspace, const Strings& names);

/// Writes each one's edits as its patch, and makes a generation that has them.
sync::Result save_patches(const sync::Workspace& workspace, const Strings& names);

/// Makes a generation without their patches and edits. The patches' files stay.
sync::Result drop_patches(const sync::Workspace& workspace, const Strings& names);

}  // namespace envctl::ops
