// The process's mapped dma-bufs. A constant is only a view of bytes, so this is how the library
// learns that one lies in such a buffer.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/memory/pool.h"

namespace nnd {

/// Lists `pool`, a dma-buf, for as long as something else keeps it.
void RegisterDmaBuf(const std::shared_ptr<const Pool>& pool);

/// The dma-bufs that were listed when this was made. It keeps them alive.
class MappedDmaBufs {
 public:
  MappedDmaBufs();

  /// Null if `address` is in none of them.
  const Pool* Holding(const std::byte* address) const;

 private:
  std::vector<std::shared_ptr<const Pool>> pools_;
};

}  // namespace nnd
