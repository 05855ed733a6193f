// A subgraph for one set of shapes: a flat list of kernels over one arena.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cpu_backend/tuned/runtime/prepared_kernel.h"

namespace nnd::tuned {

/// An operation, as profiles and errors name it.
struct Label {
  OpType type{};
  uint32_t index = 0;
  std::string name;

  Status Blame(const Status& error) const;
};

/// Immutable once built. All the state of an execution is in its arena.
struct Program {
  static constexpr uint32_t kNoInput = UINT32_MAX;

  struct Entry {
    /// Programs for other shapes share those whose sizes are the same.
    std::shared_ptr<const PreparedKernel> kernel;
    /// Indices into `places`.
    uint32_t first_input = 0;
    uint32_t first_output = 0;
    uint64_t scratch_offset = 0;
  };

  std::vector<Entry> entries;
  std::shared_ptr<const std::vector<Label>> labels;  ///< For each entry.
  std::vector<Place> places;
  std::vector<Bytes> constants;  ///< Keeps alive what `places` point to.
  std::vector<Shape> output_shapes;
  std::vector<uint64_t> output_bytes;
  /// For each output, the input that may be the very same memory, or kNoInput.
  std::vector<uint32_t> overwritable;
  size_t input_count = 0;
  int threads = 1;  ///< Target::threads of its kernels.
  /// The arena begins with the base addresses; see Place.
  uint64_t arena_bytes = 0;
  uint64_t thread_scratch_bytes = 0;  ///< The arena ends with this for each thread.

  void BindInput(std::byte* arena, size_t index, const std::byte* data) const {
    reinterpret_cast<uintptr_t*>(arena)[Place::kFirstArgument + index] =
        reinterpret_cast<uintptr_t>(data);
  }
  void BindOutput(std::byte* arena, size_t index, std::byte* data) const {
    BindInput(arena, input_count + index, data);
  }

  /// Requires: `arena` is private and aligned to kTensorAlignment, every argument is bound in it,
  /// and no output overlaps another argument but as `overwritable` allows.
  Status Run(std::byte* arena, Team& team, ExecutionObserver* observer = nullptr) const;
};

}  // namespace nnd::tuned
