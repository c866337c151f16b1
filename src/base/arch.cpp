#include "base/arch.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace envctl {

Arch parse_arch(std::string_view text) {
  const std::string word = replace_all(lower(trim(text)), "_", "-");
  if (contains(Strings{"x86-64", "amd64", "x64", "linux-64"}, word)) return Arch::x86_64;
  if (contains(Strings{"aarch64", "arm64", "linux-aarch64"}, word)) return Arch::aarch64;
  throw Error("`{}` is not an architecture that envctl supports", text.substr(0, 40))
      .hint("write x86-64 or aarch64");
}

}  // namespace envctl
