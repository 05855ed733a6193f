#pragma once

#include <span>
#include <vector>

#include "core/memory/dma_buf_access.h"

namespace nnd::ipc {

/// The arguments of one execution that lie in dma-bufs. A device uses most of them in place. The
/// rest go through private copies, which are made here and not by the caller since only a server
/// can put a limit on waiting for a dma-buf.
class DmaBufArguments {
 public:
  bool empty() const { return in_place_.empty() && copies_.empty(); }
  bool has_copies() const { return !copies_.empty(); }
  void Clear();

  /// `pool` must outlive its use here.
  void AddInPlace(const Pool& pool, Access access) { in_place_.emplace_back(&pool, access); }
  /// Points `argument`, which is the input or output at `index`, at aligned memory of its own.
  Status AddCopy(const Pool& pool, Access access, size_t index, Argument& argument,
                 const std::shared_ptr<MemoryAccount>& account);

  void AddInPlaceTo(DmaBufAccess& access) const;
  Status CopyInputs(const Request& request) const;
  /// `sizes_bytes` says how much of each of the request's outputs was written.
  Status CopyOutputs(const Request& request, std::span<const uint64_t> sizes_bytes) const;

 private:
  struct Copy {
    const Pool* pool;
    Access access;
    size_t index;
    std::byte* original;
    Buffer buffer;
  };
  Status BeginCopies(DmaBufAccess& access, Access kind, const Request& request) const;

  std::vector<std::pair<const Pool*, Access>> in_place_;
  std::vector<Copy> copies_;
};

}  // namespace nnd::ipc
