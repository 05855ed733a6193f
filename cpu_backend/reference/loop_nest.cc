#include "cpu_backend/reference/loop_nest.h"

#include <algorithm>

#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/visit.h"

namespace nnd {

LoopNest LoopNest::Broadcasting(const Shape& full, std::initializer_list<Shape> shapes) {
  std::array<Offsets, kMaxRank> steps{};
  size_t tensor = 0;
  for (const Shape& shape : shapes) {
    const AxisStrides strides = BroadcastStrides(shape, full.rank());
    for (size_t axis = 0; axis < full.rank(); ++axis) steps[axis][tensor] = strides[axis];
    ++tensor;
  }
  LoopNest nest;
  for (size_t axis = 0; axis < full.rank(); ++axis) nest.AddLoop(full[axis], steps[axis]);
  return nest;
}

void LoopNest::AddLoop(int64_t count, const Offsets& steps) {
  done_ |= count == 0;
  if (done_ || count == 1) return;
  const bool continues = std::equal(steps.begin(), steps.end(), run_.steps.begin(),
                                    [&](int64_t in, int64_t out) { return in * count == out; });
  if (continues || run_.count == 1) {
    run_ = {run_.count * count, steps};
  } else {
    outer_[depth_++] = run_;
    run_ = {count, steps};
  }
}

void LoopNest::Next() {
  for (size_t level = depth_; level-- > 0;) {
    Loop& loop = outer_[level];
    const bool wraps = ++loop.at == loop.count;
    const int64_t moves = wraps ? 1 - loop.count : 1;
    for (size_t i = 0; i < offsets_.size(); ++i) offsets_[i] += moves * loop.steps[i];
    if (!wraps) return;
    loop.at = 0;
  }
  done_ = true;
}

void CopyAlong(LoopNest nest, size_t element_bytes, std::byte* to, const std::byte* from) {
  const int64_t length = nest.length();
  const int64_t to_step = nest.step(0);
  const int64_t from_step = nest.step(1);
  VisitElementSize(element_bytes, [&]<typename T>() {
    for (; !nest.done(); nest.Next()) {
      T* const target = reinterpret_cast<T*>(to) + nest.offset(0);
      const T* const source = reinterpret_cast<const T*>(from) + nest.offset(1);
      if (to_step == 1 && from_step == 1) {
        CopyPaced(source, length, target);
      } else {
        ForPaced(length, [&](int64_t i) { target[i * to_step] = source[i * from_step]; });
      }
    }
  });
}

}  // namespace nnd
