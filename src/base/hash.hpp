#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/path.hpp"

namespace envctl {

/// SHA-256 of a stream. Digests are 64 lower-case hex digits throughout.
class Sha256 {
 public:
  Sha256();
  ~Sha256();

  Sha256& update(std::string_view bytes);
  /// The digest of what was given so far.
  std::string hex() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::string sha256(std::string_view bytes);
std::string sha256_file(const Path& path);
bool is_sha256(std::string_view text);

}  // namespace envctl
