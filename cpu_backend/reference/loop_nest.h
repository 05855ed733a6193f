// Walks several tensors at once, each with strides of its own. Broadcasts, reductions, transposes
// and slices are all such walks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "core/ops/view.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {

/// Nested loops, visited as runs of the innermost. Loops that continue each other are merged.
///
///     for (; !nest.done(); nest.Next()) {
///       for (int64_t i = 0; i < nest.length(); ++i) use(nest.offset(0) + i * nest.step(0));
///     }
class LoopNest {
 public:
  /// In elements, for each of up to four tensors.
  using Offsets = std::array<int64_t, 4>;

  explicit LoopNest(const Offsets& start = {}) : offsets_(start) {}

  /// Over the elements of `full`. Tensor i has the i-th of `shapes`, and is broadcast to `full`.
  static LoopNest Broadcasting(const Shape& full, std::initializer_list<Shape> shapes);

  /// Adds a loop inside the others. Requires: at most 2 * kMaxRank calls, all before `Next`.
  void AddLoop(int64_t count, const Offsets& steps);

  bool done() const { return done_; }
  void Next();
  int64_t length() const { return run_.count; }
  int64_t offset(size_t tensor) const { return offsets_[tensor]; }
  int64_t step(size_t tensor) const { return run_.steps[tensor]; }

 private:
  struct Loop {
    int64_t count = 1;
    Offsets steps{};
    int64_t at = 0;
  };
  std::array<Loop, 2 * kMaxRank> outer_;
  size_t depth_ = 0;
  Loop run_;
  Offsets offsets_;
  bool done_ = false;
};

/// Copies tensor 1 of `nest`, in `from`, to its tensor 0, in `to`.
void CopyAlong(LoopNest nest, size_t element_bytes, std::byte* to, const std::byte* from);

/// out = function(a, b), over a nest of the tensors (out, a, b) in which `out` is dense.
template <typename Out, typename In, typename Function>
void MapPairs(LoopNest nest, Out* out, const In* a, const In* b, Function function) {
  const int64_t length = nest.length();
  const int64_t a_step = nest.step(1);
  const int64_t b_step = nest.step(2);
  for (; !nest.done(); nest.Next(), out += length) {
    const In* const a_run = a + nest.offset(1);
    const In* const b_run = b + nest.offset(2);
    ForPaced(length, [&](int64_t i) { out[i] = function(a_run[i * a_step], b_run[i * b_step]); });
  }
}

}  // namespace nnd
