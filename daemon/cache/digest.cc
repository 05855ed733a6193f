#include "daemon/cache/digest.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <new>

namespace nnd::daemon {
namespace {

// These calls fail only for want of memory, and going on would give equal digests to unequal data.
void Require(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

}  // namespace

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  Require(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

void Hasher::AddBytes(std::span<const std::byte> bytes) {
  Require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

Digest Hasher::Finish() {
  Digest digest{};
  Require(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1);
  return digest;
}

Digest Sign(const Digest& secret, std::span<const std::byte> bytes) {
  Digest digest{};
  Require(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
               reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data(),
               nullptr) != nullptr);
  return digest;
}

Digest RandomDigest() {
  Digest digest{};
  Require(RAND_bytes(digest.data(), static_cast<int>(digest.size())) == 1);
  return digest;
}

std::string ToHex(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

}  // namespace nnd::daemon
