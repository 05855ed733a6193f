// A prepared kernel, and what it is given when it runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "cpu_backend/tuned/runtime/team.h"

namespace nnd::tuned {

/// Where a tensor lies: at `offset` from one of an execution's base addresses.
struct Place {
  static constexpr uint32_t kAbsolute = 0;  ///< Its base is 0. For constants.
  static constexpr uint32_t kArena = 1;
  static constexpr uint32_t kFirstArgument = 2;  ///< The inputs, then the outputs.

  uint32_t base = kAbsolute;
  uintptr_t offset = 0;
};

/// Memory for each thread, `stride_bytes` apart.
struct ThreadScratch {
  std::byte* of(int thread) const { return first + thread * stride_bytes; }

  std::byte* first = nullptr;
  uint64_t stride_bytes = 0;
};

/// The tensors of one kernel in one execution, numbered as in its Node.
///
/// A tensor is aligned only for its elements. Up to kTensorTailBytes after it may be read, but not
/// written. Outputs overlap no input, unless the kernel allows it. Any tensor may be shared with a
/// client, who can change it at any moment: a value that decides an address is read once, checked,
/// then used.
class Frame {
 public:
  Frame(const uintptr_t* bases, const Place* inputs, const Place* outputs, std::byte* scratch,
        Team& team, ThreadScratch thread_scratch = {})
      : bases_(bases),
        inputs_(inputs),
        outputs_(outputs),
        scratch_(scratch),
        team_(team),
        thread_scratch_(thread_scratch) {}

  /// Null if omitted.
  template <typename T = std::byte>
  const T* input(size_t index) const {
    return Address<T>(inputs_[index]);
  }
  template <typename T = std::byte>
  T* output(size_t index) const {
    return Address<T>(outputs_[index]);
  }
  /// PreparedKernel::scratch_bytes of private memory that holds anything, aligned to
  /// kTensorAlignment.
  template <typename T = std::byte>
  T* scratch() const {
    return reinterpret_cast<T*>(scratch_);
  }
  /// Like `scratch`, of PreparedKernel::thread_scratch_bytes for each thread. A thread has the same
  /// memory in every kernel, so it stays in that core's cache.
  ThreadScratch thread_scratch() const { return thread_scratch_; }
  Team& team() const { return team_; }

 private:
  template <typename T>
  T* Address(const Place& place) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): constants have no base to be an offset from.
    return reinterpret_cast<T*>(bases_[place.base] + place.offset);
  }

  const uintptr_t* bases_;
  const Place* inputs_;
  const Place* outputs_;
  std::byte* scratch_;
  Team& team_;
  ThreadScratch thread_scratch_;
};

/// Immutable, and independent of the Network that it was made from.
class PreparedKernel {
 public:
  virtual ~PreparedKernel() = default;

  /// Shown in profiles.
  virtual std::string_view name() const = 0;
  /// For all threads together.
  virtual uint64_t scratch_bytes() const { return 0; }
  virtual uint64_t thread_scratch_bytes() const { return 0; }
  /// An input that may be the very memory of `output`, which then saves a copy.
  virtual std::optional<size_t> MayOverwrite(size_t /*output*/) const { return std::nullopt; }
  /// May be called by several executions at once. Should not allocate.
  virtual Status Run(const Frame& frame) const = 0;
};

}  // namespace nnd::tuned
