#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/ipc/caller/remote_execution.h"
#include "nnd/memory.h"

namespace nnd {

/// The tensor behind Memory::FromDesc. Thread-safe.
class DeviceMemory {
 public:
  /// Where the tensor lies: a driver's buffer, or else a pool that is exactly as long.
  struct Storage {
    std::shared_ptr<ipc::RemoteBuffer> buffer;
    std::shared_ptr<Pool> pool;
    uint32_t generation = ipc::ForkGeneration();

    bool lost() const;
  };
  struct Contents {
    Storage storage;
    Shape shape;
  };

  static Result<std::unique_ptr<DeviceMemory>> Create(const MemoryDesc& desc);

  const Shape& described_shape() const { return desc_.shape(); }
  bool Plays(const Compilation& compilation, bool is_input, size_t index) const;

  /// Fails with kOpFailed if the memory is unwritten.
  Result<Contents> ForReading() const;
  /// Allocates again if the storage has been lost. Follow it with one of the next two.
  Result<Storage> ForWriting();
  void MarkWritten(const Shape& shape);
  void MarkUnwritten();

  /// These three fail with kBadData if the two sides do not match, or the source is unwritten.
  Status CopyTo(std::span<std::byte> target) const;
  Status CopyTo(DeviceMemory& target) const;
  Status CopyFrom(std::span<const std::byte> source);

 private:
  DeviceMemory(MemoryDesc desc, uint64_t element_bytes)
      : desc_(std::move(desc)), element_bytes_(element_bytes) {}
  uint64_t SizeOf(const Shape& shape) const;
  Result<std::shared_ptr<ipc::RemoteBuffer>> AllocateOnDriver() const;
  Result<Contents> ForCopying() const;
  Status Write(std::span<const std::byte> source, const Shape& shape);

  const MemoryDesc desc_;
  const uint64_t element_bytes_;
  // Guarded by ProcessMutex.
  Storage storage_;
  std::optional<Shape> written_shape_;
};

}  // namespace nnd
