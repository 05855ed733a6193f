#include "tools/serve/heap.h"

#include <malloc.h>

#include <algorithm>

#include "core/base/cores.h"

namespace nnd::serve {

void ConfigureHeap() {
  // Left alone, both limits rise with the largest block that has been freed, and each of eight
  // arenas a core then keeps up to 64 MB.
  constexpr int kLargeBlockBytes = 1 << 20;
  constexpr uint32_t kMaxArenas = 8;
  mallopt(M_MMAP_THRESHOLD, kLargeBlockBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargeBlockBytes);
  mallopt(M_ARENA_MAX, static_cast<int>(std::min(UsableCores(), kMaxArenas)));
}

void TrimHeap() { malloc_trim(0); }

}  // namespace nnd::serve
