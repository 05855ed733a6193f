// Real dma-bufs from the vgem module, and the device that uses them. What cannot be done throws.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "nnd/memory.h"
#include "nnd/unique_fd.h"
#include "tests/support/client_graphs.h"

namespace nnd {

/// A zeroed dma-buf. Its methods touch it as a device does: at once, and without
/// DMA_BUF_IOCTL_SYNC.
class Frame {
 public:
  static constexpr size_t kBytes = 32 << 10;

  Frame();
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  int fd() const { return fd_.get(); }
  Memory At(uint64_t offset, uint64_t size_bytes = sizeof(Four)) const;

  std::span<std::byte> bytes() const { return {bytes_, kBytes}; }
  void Put(size_t offset, const Four& values) const;
  Four Get(size_t offset) const;

  /// These add a fence to the buffer, which stays closed until Finish.
  void BeginWriting();
  void BeginReading();
  /// False if vgem had opened the fence already, as it does after ten seconds.
  bool Finish();

  /// The pending fence. Invalid before Linux 6.0.
  UniqueFd ExportSyncFile() const;
  /// Lets go of the buffer, but not of its fence.
  void Close();

 private:
  void Attach(uint32_t flags);

  UniqueFd device_;
  UniqueFd fd_;
  uint32_t handle_ = 0;
  uint32_t fence_ = 0;
  std::byte* bytes_ = nullptr;
};

}  // namespace nnd
