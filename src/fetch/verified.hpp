#pragma once

#include <functional>
#include <string>

#include "base/hash.hpp"
#include "fetch/mirror.hpp"

namespace envctl::fetch {

/// Passes a file through, and throws instead of ending if it is not the one expected.
class VerifiedStream final : public Stream {
 public:
  /// `size` is 0 if unknown. `on_bytes` is told of each chunk's length, and may throw.
  VerifiedStream(Opened& source, std::string sha256, uint64_t size,
                 std::function<void(size_t)> on_bytes = {});

  std::string_view next() override;
  uint64_t size() const override { return size_ != 0 ? size_ : source_.bytes->size(); }
  /// Whether `next` has thrown.
  bool failed() const { return failed_; }

 private:
  [[noreturn]] void refuse(std::string_view difference) const;

  Opened& source_;
  std::string sha256_;
  uint64_t size_;
  std::function<void(size_t)> on_bytes_;
  Sha256 hash_;
  uint64_t count_ = 0;
  bool failed_ = false;
};

}  // namespace envctl::fetch
