#pragma once

#include <memory>
#include <span>

#include "client_lib/runtime/device_memory.h"
#include "client_lib/runtime/late_writers.h"
#include "core/memory/pool.h"
#include "nnd/memory.h"

namespace nnd {

/// Exactly one of `pool`, `file` and `device` is in use.
class Memory::Impl {
 public:
  std::span<std::byte> bytes() const {
    return pool ? std::span(pool->data(), pool->size()) : file.bytes();
  }
  /// Writes `range`, a part of `bytes()`, through to the file, if there is one.
  Status Flush(std::span<std::byte> range) const;

  std::shared_ptr<Pool> pool;
  /// Something that could shrink, and so is never shown to the daemon.
  Mapping file;
  std::unique_ptr<DeviceMemory> device;
  Protection protection = Protection::kReadWrite;
  LateWriters late_writers;
};

}  // namespace nnd
