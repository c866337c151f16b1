#include "base/hash.hpp"

// The EVP interface would first read the host's openssl.cnf and load its providers, which costs
// milliseconds and fails on hosts in FIPS mode. This one reaches the same assembly directly.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <array>
#include <vector>

#include "base/fd.hpp"
#include "base/text.hpp"

namespace envctl {

struct Sha256::State {
  SHA256_CTX context;
};

Sha256::Sha256() : state_(std::make_unique<State>()) {
  SHA256_Init(&state_->context);
}

Sha256::~Sha256() = default;

Sha256& Sha256::update(std::string_view bytes) {
  SHA256_Update(&state_->context, bytes.data(), bytes.size());
  return *this;
}

std::string Sha256::hex() const {
  SHA256_CTX copy = state_->context;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &copy);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256(std::string_view bytes) {
  return Sha256().update(bytes).hex();
}

std::string sha256_file(const Path& path) {
  const Fd fd = open_file(path);
  std::vector<char> buffer(256 << 10);
  Sha256 hash;
  while (const size_t count = read_full(fd, buffer, path)) hash.update({buffer.data(), count});
  return hash.hex();
}

bool is_sha256(std::string_view text) {
  return is_hex(text, 64);
}

}  // namespace envctl
