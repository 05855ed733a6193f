#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

struct evp_md_ctx_st;

namespace nnd::daemon {

using Digest = std::array<uint8_t, 32>;

/// SHA-256 of a sequence of values.
class Hasher {
 public:
  Hasher();

  void AddBytes(std::span<const std::byte> bytes);
  template <typename... T>
    requires((std::is_arithmetic_v<T> || std::is_enum_v<T>) && ...)
  void Add(const T&... values) {
    (AddBytes(std::as_bytes(std::span(&values, 1))), ...);
  }
  /// The length comes first, so that neighbouring ranges cannot trade elements.
  template <typename Range>
  void AddRange(const Range& range) {
    Add(static_cast<uint64_t>(range.size()));
    AddBytes(std::as_bytes(std::span(range)));
  }

  Digest Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// HMAC-SHA-256.
Digest Sign(const Digest& secret, std::span<const std::byte> bytes);

Digest RandomDigest();

std::string ToHex(const Digest& digest);

}  // namespace nnd::daemon
