// Memory shared between processes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/memory/buffer.h"
#include "nnd/graph.h"
#include "nnd/unique_fd.h"

namespace nnd {

enum class Access : uint8_t { kRead, kReadWrite };

/// A mapping of part of a file, which shows others' writes, followed by a readable page (see
/// kTensorTailBytes).
class Mapping {
 public:
  Mapping() = default;
  /// `offset` need not be aligned. Fails with kUnmappable.
  static Result<Mapping> Create(int fd, uint64_t offset, uint64_t size_bytes, Access access);

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  struct Unmap {
    size_t length;
    void operator()(void* address) const;
  };
  std::unique_ptr<void, Unmap> pages_{nullptr, Unmap{0}};
  std::span<std::byte> bytes_;
};

/// A mapped region that cannot shrink, so that touching it never raises SIGBUS: a sealed memfd or
/// a dma-buf. Thread-safe.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  /// A new, zeroed, writable memfd. `name` shows in /proc/PID/maps.
  static Result<std::shared_ptr<Pool>> Create(const char* name, uint64_t size_bytes,
                                              const std::shared_ptr<MemoryAccount>& account = {});

  /// Maps a region of a descriptor from anywhere. Fails with kUnmappable if it could shrink.
  static Result<std::shared_ptr<Pool>> Import(UniqueFd fd, uint64_t offset, uint64_t size_bytes,
                                              Access access,
                                              const std::shared_ptr<MemoryAccount>& account = {});

  /// Copies `values` into one new pool that nobody can write to, each aligned to kTensorAlignment,
  /// and points them there.
  static Status Freeze(std::span<Bytes* const> values,
                       const std::shared_ptr<MemoryAccount>& account = {});

  ~Pool();

  int fd() const { return fd_.get(); }
  /// Of the region within the file.
  uint64_t offset() const { return offset_; }
  std::byte* data() const { return mapping_.bytes().data(); }
  uint64_t size() const { return mapping_.bytes().size(); }
  Access access() const { return access_; }
  /// Whether the file is sealed against writing by anyone.
  bool frozen() const { return frozen_; }
  /// If so, touch `data()` only within a DmaBufAccess.
  bool is_dma_buf() const { return is_dma_buf_; }
  /// Tells one dma-buf from another.
  uint64_t inode() const { return inode_; }
  /// Unique within the process, and never reused.
  uint64_t serial() const { return serial_; }

  /// Fails unless the range lies inside the pool.
  Result<std::span<std::byte>> Slice(uint64_t offset, uint64_t size_bytes) const;

  /// Calls `hook` as the pool is destroyed, so that peers can be told to let go of it too.
  void OnDestruction(std::function<void()> hook) const;

 private:
  Pool() = default;

  UniqueFd fd_;
  Mapping mapping_;
  Reservation reservation_;
  uint64_t offset_ = 0;
  uint64_t serial_ = 0;
  uint64_t inode_ = 0;
  Access access_ = Access::kRead;
  bool frozen_ = false;
  bool is_dma_buf_ = false;
  mutable std::mutex mutex_;
  mutable std::vector<std::function<void()>> hooks_;
};

/// Constants up to this size travel inside the graph's message, and larger ones in a frozen pool.
inline constexpr size_t kMaxInlineConstantBytes = 128;

/// Moves every larger constant that is not in a pool yet into one new frozen pool.
Status FreezeConstants(Graph& graph, const std::shared_ptr<MemoryAccount>& account = {});

}  // namespace nnd
