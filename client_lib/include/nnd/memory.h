#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "nnd/compilation.h"

namespace nnd {
inline namespace api {

enum class Protection : int32_t { kReadOnly, kReadWrite };

/// One way in which device memory will be bound.
struct MemoryRole {
  Compilation compilation;
  bool is_input = true;
  uint32_t index = 0;
  float frequency = 1;  ///< How likely this use is, in (0, 1].
};

/// Describes memory for one tensor by the roles it will play. A failed call changes nothing.
class MemoryDesc {
 public:
  /// Fails if the role is repeated, or its operand differs from what is described so far.
  Status AddRole(MemoryRole role);
  /// Fills in dimensions that the roles leave unknown.
  Status SetShape(const Shape& shape);

  std::span<const MemoryRole> roles() const { return roles_; }
  /// All that is known of the tensor's shape.
  const Shape& shape() const { return shape_; }

 private:
  std::vector<MemoryRole> roles_;
  Shape shape_ = Shape::UnknownRank();
};

/// Storage for inputs and outputs.
class Memory {
 public:
  /// Zeroed memory that devices read and write in place. A forked child shares it with its parent.
  static Result<Memory> Allocate(uint64_t size_bytes);

  /// Maps part of a file, through a duplicate of `fd`. Devices use a dma-buf in place, and a memfd
  /// too if it allows sealing, which is then sealed against shrinking. Anything else is copied at
  /// each execution, and must not shrink while the memory exists.
  static Result<Memory> FromFd(int fd, uint64_t offset, uint64_t size_bytes,
                               Protection protection = Protection::kReadWrite);

  /// Device memory: a driver's own if one driver plays every role, or else shared memory, which
  /// needs a known shape. It is bound whole, only in its roles, and must be written before it is
  /// read. A failed execution or copy makes it unwritten again, as do its driver's death and,
  /// in the child, fork.
  static Result<Memory> FromDesc(const MemoryDesc& desc);

  /// Empty for device memory, which is reached through CopyTo.
  std::span<std::byte> bytes() const;
  template <typename T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(bytes().data()), bytes().size() / sizeof(T)};
  }

  /// Copies all of this memory. Sizes must be equal, and shapes compatible.
  Status CopyTo(const Memory& target) const;

  class Impl;
  /// For the library's own use.
  Impl& impl() const { return *impl_; }

 private:
  explicit Memory(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace api
}  // namespace nnd
