// Huge pages, where the system allows them, take a tenth of the time to touch first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "core/memory/buffer.h"

namespace nnd::tuned {

inline constexpr size_t kHugePageBytes = 2 << 20;

/// Maps at least `size_bytes` of zeros that begin at a huge page, or nothing. The caller unmaps.
std::span<std::byte> MapHugePages(size_t size_bytes);

/// A Buffer, or else pages of its own.
class PagedBuffer {
 public:
  using Map = std::span<std::byte> (*)(size_t size_bytes);

  /// Calls `map` for whole pages if there are at least `min_mapped_bytes`.
  static Result<PagedBuffer> Allocate(uint64_t size_bytes, uint64_t min_mapped_bytes, Map map,
                                      const std::shared_ptr<MemoryAccount>& account,
                                      std::string_view purpose);

  std::byte* data() const { return pages_ != nullptr ? pages_.get() : buffer_.data(); }
  size_t size() const { return size_bytes_; }

 private:
  struct Unmap {
    void operator()(std::byte* pages) const;
    size_t size_bytes;
  };

  size_t size_bytes_ = 0;
  Buffer buffer_;
  Reservation reservation_;
  std::unique_ptr<std::byte, Unmap> pages_;
};

}  // namespace nnd::tuned
