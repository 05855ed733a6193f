#include "cpu_backend/tuned/runtime/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "core/base/errors.h"

namespace nnd::tuned {

std::span<std::byte> MapHugePages(size_t size_bytes) {
  size_bytes = RoundUp(size_bytes, getpagesize());
  void* const mapping = mmap(nullptr, size_bytes + kHugePageBytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  const size_t skipped = -reinterpret_cast<uintptr_t>(mapping) % kHugePageBytes;
  std::byte* const first = static_cast<std::byte*>(mapping) + skipped;
  if (skipped > 0) munmap(mapping, skipped);
  munmap(first + size_bytes, kHugePageBytes - skipped);
  madvise(first, size_bytes, MADV_HUGEPAGE);
  return {first, size_bytes};
}

Result<PagedBuffer> PagedBuffer::Allocate(uint64_t size_bytes, uint64_t min_mapped_bytes, Map map,
                                          const std::shared_ptr<MemoryAccount>& account,
                                          std::string_view purpose) {
  PagedBuffer paged;
  paged.size_bytes_ = size_bytes;
  if (size_bytes < min_mapped_bytes) {
    NND_ASSIGN(paged.buffer_, Buffer::Allocate(size_bytes, account, purpose));
    return paged;
  }
  NND_ASSIGN(paged.reservation_, Reservation::Make(account, size_bytes, purpose));
  const std::span<std::byte> pages = map(RoundUp(size_bytes + kTensorTailBytes, getpagesize()));
  if (pages.empty()) {
    return Fail(Code::kOutOfMemory, "cannot allocate {} bytes for {}", size_bytes, purpose);
  }
  paged.pages_ = {pages.data(), Unmap{pages.size()}};
  return paged;
}

void PagedBuffer::Unmap::operator()(std::byte* pages) const { munmap(pages, size_bytes); }

}  // namespace nnd::tuned
