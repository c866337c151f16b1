// Names of symbols and libraries, as people read them and as near misses are recognised.
#pragma once

#include <string>
#include <string_view>

namespace envctl::check {

/// With `std::string` for the template's full spelling. A C name is returned as it is.
std::string demangle(std::string_view symbol);

/// The same for a function under either of libstdc++'s string ABIs.
std::string without_string_abi(std::string_view symbol);
bool uses_new_string_abi(std::string_view symbol);

/// A function's qualified name, still mangled, without its parameters or ABI tags, so that all its
/// overloads share it. Empty for a C name. It is cheap enough to take of every export.
std::string overload_stem(std::string_view symbol);

/// Without the hash that auditwheel adds: `libcudnn.so.8.9.7` for `libcudnn-463fd6d5.so.8.9.7`.
std::string original_soname(std::string_view soname);

}  // namespace envctl::check
