// The largest or smallest floats along the last axis.
#include <algorithm>
#include <bit>

#include "core/ops/lanes.h"
#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {
namespace {

/// Ordered as the floats are, with NaN above all and both zeros equal.
int32_t RankOfFloat(int32_t bits) {
  const int32_t magnitude = bits & INT32_MAX;
  const int32_t sign = bits >> 31;
  return magnitude > 0x7f800000 ? INT32_MAX : (magnitude ^ sign) - sign;
}

/// Gathers whatever beats the k-th best so far, and thins that out whenever there is no more room.
class TopKKernel final : public PreparedKernel {
 public:
  TopKKernel(const KernelRequest& request, const Lanes& lanes, int64_t k, bool largest)
      : lanes_(lanes),
        k_(k),
        room_(std::min(2 * k + 4 * kBlock, lanes.size + kBlock)),
        rank_flip_(largest ? 0 : -1),
        index_flip_(request.node.is(OpType::kTopkV2) ? 0 : UINT32_MAX),
        wide_(request.output(1).type == OperandType::kTensorInt64) {}

  std::string_view name() const override { return "top k"; }
  uint64_t thread_scratch_bytes() const override { return room_ * sizeof(int64_t); }

  Status Run(const Frame& frame) const override {
    const double row_ns = 0.4 * lanes_.size + 50.0 * k_;
    frame.team().For(lanes_.outer, row_ns, [&](int64_t begin, int64_t end, int thread) {
      auto* const keys = reinterpret_cast<int64_t*>(frame.thread_scratch().of(thread));
      for (int64_t row = begin; row < end; ++row) {
        const int32_t* const values = frame.input<int32_t>(0) + row * lanes_.size;
        Select(values, keys);
        for (int64_t i = 0, at = row * k_; i < k_; ++i, ++at) {
          const uint32_t index = static_cast<uint32_t>(keys[i]) ^ index_flip_;
          frame.output<int32_t>(0)[at] = values[index];
          if (wide_) {
            frame.output<int64_t>(1)[at] = index;
          } else {
            frame.output<uint32_t>(1)[at] = index;
          }
        }
      }
    });
    return {};
  }

 private:
  static constexpr int64_t kBlock = 16;

  /// A key is a rank, and then an index that settles ties.
  void Select(const int32_t* values, int64_t* keys) const {
    int64_t count = 0;
    int64_t least = INT64_MIN;
    const auto thin = [&] {
      std::nth_element(keys, keys + k_ - 1, keys + count, std::greater());
      count = k_;
      least = keys[k_ - 1];
    };
    for (int64_t first = 0; first < lanes_.size; first += kBlock) {
      if (first + kBlock <= lanes_.size &&
          !Reaches(values + first, static_cast<int32_t>(least >> 32)))
        continue;
      if (count + kBlock > room_) thin();
      for (int64_t i = first; i < std::min(first + kBlock, lanes_.size); ++i) {
        keys[count] = int64_t{RankOfFloat(values[i]) ^ rank_flip_} << 32 |
                      (static_cast<uint32_t>(i) ^ index_flip_);
        count += keys[count] >= least ? 1 : 0;
      }
    }
    thin();
    std::sort(keys, keys + k_, std::greater());
  }

  bool Reaches(const int32_t* block, int32_t rank) const {
    int32_t any = 0;
    for (int64_t i = 0; i < kBlock; ++i)
      any |= (RankOfFloat(block[i]) ^ rank_flip_) >= rank ? 1 : 0;
    return any != 0;
  }

  const Lanes lanes_;
  const int64_t k_;
  const int64_t room_;
  const int32_t rank_flip_;
  const uint32_t index_flip_;
  const bool wide_;
};

}  // namespace

MadeKernel MakeTopKKernel(const KernelRequest& request) {
  // A row passes no checkpoint, so longer ones, and longer sorts, are left to the reference.
  constexpr int64_t kMaxRow = 1 << 22;
  constexpr int64_t kMaxK = 1 << 15;
  const NodeOperation op(request.network, request.node);
  const Result<Lanes> lanes = ParseLanes(*op, 2);
  const Result<int64_t> k = (*op).Int(1);
  const Result<bool> largest =
      request.node.is(OpType::kTopkV2) ? Result<bool>(true) : (*op).Bool(3);
  if (!IsFloat32(request.input(0)) || !lanes.ok() || !k.ok() || !largest.ok() ||
      lanes->inner != 1 || lanes->size > kMaxRow || *k < 1 || *k > std::min(kMaxK, lanes->size)) {
    return nullptr;
  }
  return std::make_unique<TopKKernel>(request, *lanes, *k, *largest);
}

}  // namespace nnd::tuned
