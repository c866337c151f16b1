#pragma once

#include <span>
#include <string>
#include <string_view>

namespace envctl::env {

/// A tiny shared object that stands in for a symlink: it has no symbols, and needs the real
/// library.
///
/// `needed` is a soname, looked for first in `folder`, or a path. `versions` are the library's
/// symbol versions; the loader checks them in the file that a program names, which is this one.
std::string make_forwarder(std::string_view needed, std::string_view folder,
                           std::span<const std::string> versions);

}  // namespace envctl::env
