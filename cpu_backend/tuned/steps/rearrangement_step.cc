// Data movement whose pattern is known, and GATHER with indices that are not.
#include <algorithm>

#include "core/ops/lanes.h"
#include "cpu_backend/tuned/steps/steps.h"

namespace nnd::tuned {
namespace {

class RearrangementStep final : public Step {
 public:
  RearrangementStep(const Rearrangement& rearrangement, const StepRequest& request) {
    for (const Region& region : rearrangement.regions) {
      regions_.emplace_back(region, ElementBytes(request.output(0).type), request.kernels());
    }
  }

  std::string_view name() const override { return "copy"; }

  Status Run(const Frame& frame) const override {
    for (const PlannedRegion& region : regions_) {
      frame.team().For(region.items, region.item_ns, [&](int64_t begin, int64_t end, int) {
        region.Copy(frame.input(region.input), frame.output(0), begin, end);
      });
    }
    return {};
  }

 private:
  std::vector<PlannedRegion> regions_;
};

template <typename Index>
class LookupStep final : public Step {
 public:
  LookupStep(const StepRequest& request, const Lanes& lanes)
      : lanes_(lanes),
        count_(request.input(2).shape.elements()),
        lowest_(request.node.type == OpType::kTake ? -lanes.size : 0),
        slice_bytes_(lanes.inner * ElementBytes(request.input(0).type)),
        // One slice from each outer position.
        plane_{lanes.outer, slice_bytes_, lanes.size * slice_bytes_, 1, count_ * slice_bytes_, 1},
        copy_(request.kernels().copy_plane(plane_, 1)) {}

  std::string_view name() const override { return "gather"; }

  Status Run(const Frame& frame) const override {
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t index = static_cast<const volatile Index*>(frame.input<Index>(2))[i];
      if (index < lowest_ || index >= lanes_.size) {
        return BadData("input 2 has index {}, expected {} to {}", index, lowest_, lanes_.size - 1);
      }
      copy_(plane_, frame.input(0) + (index < 0 ? index + lanes_.size : index) * slice_bytes_,
            frame.output(0) + i * slice_bytes_);
    }
    return {};
  }

 private:
  const Lanes lanes_;
  const int64_t count_;
  const int64_t lowest_;
  const int64_t slice_bytes_;
  const Plane plane_;
  const PlaneKernel copy_;
};

}  // namespace

MadeStep MakeRearrangementStep(const StepRequest& request) {
  const auto* rearrangement = request.node.as<Rearrangement>();
  if (rearrangement == nullptr) return nullptr;
  return std::make_unique<RearrangementStep>(*rearrangement, request);
}

MadeStep MakeLookupStep(const StepRequest& request) {
  const NodeOperation op(request.network, request.node);
  const Result<Lanes> lanes = ParseLanes(*op, 1);
  if (!lanes.ok() || op->output(0).elements() == 0) return nullptr;
  if (op->type() == OpType::kTake) {
    const Result<int64_t> batch_dims = op->Int(3);
    if (!batch_dims.ok() || *batch_dims != 0) return nullptr;
  }
  if (request.input(2).type == OperandType::kTensorInt64) {
    return std::make_unique<LookupStep<int64_t>>(request, *lanes);
  }
  return std::make_unique<LookupStep<int32_t>>(request, *lanes);
}

}  // namespace nnd::tuned
