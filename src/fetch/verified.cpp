#include "fetch/verified.hpp"

#include "base/error.hpp"

namespace envctl::fetch {

VerifiedStream::VerifiedStream(Opened& source, std::string sha256, uint64_t size,
                               std::function<void(size_t)> on_bytes)
    : source_(source), sha256_(std::move(sha256)), size_(size), on_bytes_(std::move(on_bytes)) {}

std::string_view VerifiedStream::next() {
  failed_ = true;
  const std::string_view chunk = source_.bytes->next();
  count_ += chunk.size();
  if (size_ != 0 && count_ > size_) refuse(fmt::format("it is longer than {} bytes", size_));
  hash_.update(chunk);
  if (chunk.empty() && hash_.hex() != sha256_) {
    refuse(count_ < size_ ? fmt::format("it is cut off after {} of {} bytes", count_, size_)
                          : fmt::format("its SHA-256 is {}, not {}", hash_.hex(), sha256_));
  }
  if (on_bytes_) on_bytes_(chunk.size());
  failed_ = false;
  return chunk;
}

void VerifiedStream::refuse(std::string_view difference) const {
  throw Error("`{}` does not match its locked hash: {}", source_.origin, difference)
      .hint(
          "replace that copy; if the file was meant to change, lock it again with `envctl update`")
      .with_kind(Error::Kind::wrong_hash);
}

}  // namespace envctl::fetch
