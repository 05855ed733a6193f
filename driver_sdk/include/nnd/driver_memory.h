// Where arguments and weights lie, for a device that imports memory instead of copying it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "nnd/request.h"

namespace nnd {

enum class MemoryKind : uint8_t {
  /// No descriptor holds it: a constant of up to 128 bytes, a copy that the SDK made to align an
  /// argument, an omitted argument, or one in a DeviceBuffer.
  kNone,
  kMemfd,  ///< Sealed against shrinking. One that holds weights is sealed against writing too.
  kDmaBuf,
};

/// Valid for as long as the argument or the constant is. A tensor lies in a region of a descriptor,
/// which others may share. Touch no byte of the region but the tensor's.
struct MemoryLocation {
  MemoryKind kind = MemoryKind::kNone;
  /// Borrowed. Duplicate it for a call that takes ownership.
  int fd = -1;
  /// Of the tensor's first byte, from the start of the descriptor.
  uint64_t offset = 0;
  /// The same whenever a tensor lies in this region, and never that of another region, as long as
  /// the process lives. Descriptor numbers and addresses, by contrast, are reused.
  uint64_t region_id = 0;
  /// From the start of the descriptor. It need not be a multiple of the page size.
  uint64_t region_offset = 0;
  uint64_t region_bytes = 0;
  /// Whether outputs may lie in the region.
  bool writable = false;
  const Pool* pool = nullptr;  ///< For the SDK's own use.
};

/// These neither allocate nor block.
MemoryLocation LocationOf(const Argument& argument);
MemoryLocation LocationOf(const Bytes& constant);

/// Calls `released` once, on any thread, when no execution or graph can use the region again: its
/// owner has freed it or gone, and the driver has dropped the graphs with weights in it. An import
/// that is kept for longer keeps the owner's memory from being freed.
///
/// Requires: `location.kind` is not kNone, and `released` does not throw.
void OnRelease(const MemoryLocation& location, std::function<void()> released);

/// Keeps a device's import of each region until the region is released. Thread-safe. Have one for
/// the device, not for each model, since a region remembers every cache that it has been in.
template <typename Import>
class ImportCache {
 public:
  ImportCache() = default;
  ImportCache(const ImportCache&) = delete;
  ImportCache& operator=(const ImportCache&) = delete;
  ~ImportCache() {
    const std::scoped_lock lock(state_->mutex);
    state_->imports.clear();
  }

  /// The import of the region, valid for as long as `location` is. The first call for a region gets
  /// it from `make`, which is `Result<Import>(const MemoryLocation&)`; later ones allocate nothing.
  /// Neither `make` nor an import's destructor may use this cache.
  template <typename Make>
  Result<Import*> Get(const MemoryLocation& location, const Make& make) {
    if (location.kind == MemoryKind::kNone) {
      return Status(Code::kUnmappable, "the memory has no descriptor");
    }
    const std::scoped_lock lock(state_->mutex);
    const uint64_t id = location.region_id;
    if (const auto kept = state_->imports.find(id); kept != state_->imports.end()) {
      return &kept->second;
    }
    NND_ASSIGN(Import made, Result<Import>(make(location)));
    OnRelease(location, [weak = std::weak_ptr(state_), id] {
      const std::shared_ptr<State> state = weak.lock();
      if (!state) return;
      const std::scoped_lock releasing(state->mutex);
      state->imports.erase(id);
    });
    return &state_->imports.emplace(id, std::move(made)).first->second;
  }

 private:
  struct State {
    std::mutex mutex;
    std::map<uint64_t, Import> imports;
  };
  const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace nnd
