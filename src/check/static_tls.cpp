// A library that uses the initial-exec model needs its thread-local data in the block that each
// thread got at its start. glibc keeps a small reserve there for what is opened later.
#include <algorithm>
#include <cstdlib>

#include "check/loader.hpp"

namespace envctl::check {

void Loader::apply_tunables(std::string_view tunables) {
  constexpr uint64_t kDefaultOptionalBytes = 512;
  for (const std::string_view setting : split(tunables, ':')) {
    const auto [name, value] = split_once(setting, "=");
    if (name != "glibc.rtld.optional_static_tls") continue;
    const uint64_t bytes = std::strtoull(std::string(value).c_str(), nullptr, 0);
    static_tls_reserve_ += std::max(bytes, kDefaultOptionalBytes) - kDefaultOptionalBytes;
  }
}

void Loader::allocate_static_tls(Process& process, Load& load) const {
  for (const Loaded* object : load.added) {
    const uint64_t bytes = object->object().static_tls_bytes();
    if (bytes <= static_tls_reserve_ - process.static_tls) {
      process.static_tls += bytes;
    } else {
      load.faults.push_back({.type = Fault::Type::static_tls, .object = object});
    }
  }
}

}  // namespace envctl::check
