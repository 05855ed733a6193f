// ARGMAX and ARGMIN along the last axis.
#include <algorithm>
#include <array>

#include "core/ops/lanes.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/kernels/uncached.h"

namespace nnd::tuned {
namespace {

class ArgmaxKernel final : public PreparedKernel {
 public:
  ArgmaxKernel(const KernelRequest& request, const Lanes& lanes)
      : lanes_(lanes),
        floats_(IsFloat32(request.input(0))),
        smallest_(request.node.is(OpType::kArgmin)),
        // The smallest is the largest of the complements.
        flip_(SignFlip(request.input(0)) ^ (smallest_ ? 0xff : 0)),
        wide_(request.output(0).type == OperandType::kTensorInt64),
        kernels_(request.kernels()) {}

  std::string_view name() const override { return "argmax"; }

  Status Run(const Frame& frame) const override {
    const double row_ns = StreamingItemNs(lanes_.outer, 3 + 0.05 * lanes_.size);
    frame.team().For(lanes_.outer, row_ns, [&](int64_t begin, int64_t end, int) {
      std::array<int32_t, 256> indices;
      for (int64_t row = begin; row < end; row += indices.size()) {
        const int64_t count = std::min<int64_t>(indices.size(), end - row);
        if (floats_) {
          kernels_.find_largest_floats(frame.input<float>(0) + row * lanes_.size, count,
                                       lanes_.size, smallest_ ? -1 : 1, indices.data());
        } else {
          kernels_.find_largest_bytes(frame.input<uint8_t>(0) + row * lanes_.size, count,
                                      lanes_.size, flip_, indices.data());
        }
        if (wide_) {
          std::copy_n(indices.begin(), count, frame.output<int64_t>(0) + row);
        } else {
          std::copy_n(indices.begin(), count, frame.output<int32_t>(0) + row);
        }
      }
    });
    return {};
  }

 private:
  const Lanes lanes_;
  const bool floats_;
  const bool smallest_;
  const uint8_t flip_;
  const bool wide_;
  const VectorKernels& kernels_;
};

}  // namespace

MadeKernel MakeArgmaxKernel(const KernelRequest& request) {
  const Result<Lanes> lanes = ParseLanes(*NodeOperation(request.network, request.node), 1);
  if (!lanes.ok() || !(IsQuant8(request.input(0)) || IsFloat32(request.input(0))) ||
      lanes->inner != 1 || lanes->size >= (1 << 23)) {
    return nullptr;
  }
  return std::make_unique<ArgmaxKernel>(request, *lanes);
}

}  // namespace nnd::tuned
