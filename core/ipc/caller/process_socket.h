#pragma once

#include <cstdint>

#include "core/ipc/caller/fork.h"
#include "nnd/unique_fd.h"

namespace nnd::ipc {

/// A socket that is closed in a forked child, which would otherwise keep its parent's session open.
class ProcessSocket {
 public:
  explicit ProcessSocket(UniqueFd fd);
  ProcessSocket(const ProcessSocket&) = delete;
  ProcessSocket& operator=(const ProcessSocket&) = delete;
  ~ProcessSocket();

  /// Whether this is a forked child's copy.
  bool inherited() const { return generation_ != ForkGeneration(); }
  /// -1 if `inherited()`.
  int get() const { return inherited() ? -1 : fd_; }

 private:
  int fd_;
  uint32_t generation_;
};

}  // namespace nnd::ipc
