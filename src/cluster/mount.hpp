// Running from an image. The user's folder on the node holds
//
//   images/                 locked while anything in it is mounted or unmounted
//   images/DIGEST-JOB/      locked, shared, by each process that runs from the mount
//   images/DIGEST-JOB/env   the mount
//
// The mount is the node's, through the host's `fusermount3`, and in no namespace: that would break
// cross-memory attach between ranks, and ssh. Each job and step has its own, since Slurm kills the
// daemon with the step that started it.
#pragma once

#include "cluster/image.hpp"

namespace envctl::cluster {

/// Returns the image's prefix on this node. If that is a mount, it returns in a child, and this
/// process stays to unmount after the last rank. Where FUSE is not allowed, it is a staged copy.
Path enter_image(const Image& image, Reporter& reporter);

}  // namespace envctl::cluster
