// Data movement whose pattern is known, and GATHER with indices that are not.
#include <algorithm>

#include "core/ops/indexing.h"
#include "core/ops/lanes.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/kernels/uncached.h"

namespace nnd::tuned {
namespace {

class RearrangementKernel final : public PreparedKernel {
 public:
  RearrangementKernel(const Rearrangement& rearrangement, const KernelRequest& request) {
    for (const Region& region : rearrangement.regions) {
      regions_.emplace_back(region, ElementBytes(request.output(0).type), request.kernels());
    }
  }

  std::string_view name() const override { return "copy"; }

  Status Run(const Frame& frame) const override {
    for (const PlannedRegion& region : regions_) {
      const double item_ns = StreamingItemNs(region.items, region.item_ns);
      frame.team().For(region.items, item_ns, [&](int64_t begin, int64_t end, int) {
        region.Copy(frame.input(region.input), frame.output(0), begin, end);
      });
    }
    return {};
  }

 private:
  std::vector<PlannedRegion> regions_;
};

template <typename Index>
class LookupKernel final : public PreparedKernel {
 public:
  LookupKernel(const KernelRequest& request, const Lanes& lanes, size_t indices_input)
      : lanes_(lanes),
        indices_input_(indices_input),
        count_(request.input(indices_input).shape.elements()),
        lowest_(request.node.type == OpType::kTake ? -lanes.size : 0),
        slice_bytes_(lanes.inner * ElementBytes(request.input(0).type)),
        band_rows_(std::max<int64_t>(kBytesAtOnce / (slice_bytes_ + kBytesPerStep), 1)),
        // One slice from each outer position.
        plane_{lanes.outer, slice_bytes_, lanes.size * slice_bytes_, 1, count_ * slice_bytes_, 1},
        copy_(request.kernels().copy_plane(plane_, 1)) {}

  std::string_view name() const override { return "gather"; }

  Status Run(const Frame& frame) const override {
    return RunPaced([&] { return frame.team().Checkpoint(); }, [&] { return LookUp(frame); });
  }

 private:
  static constexpr int64_t kBytesPerStep = 16;
  static constexpr int64_t kBytesAtOnce = kBytesPerStep * Pacer::kStepsPerCheckpoint;

  Status LookUp(const Frame& frame) const {
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t index =
          static_cast<const volatile Index*>(frame.input<Index>(indices_input_))[i];
      if (index < lowest_ || index >= lanes_.size) {
        return BadData("input {} has index {}, expected {} to {}", indices_input_, index, lowest_,
                       lanes_.size - 1);
      }
      CopySlices(frame.input(0) + (index < 0 ? index + lanes_.size : index) * slice_bytes_,
                 frame.output(0) + i * slice_bytes_);
    }
    return {};
  }

  void CopySlices(const std::byte* from, std::byte* to) const {
    Plane band = plane_;
    for (int64_t row = 0; row < plane_.rows; row += band_rows_) {
      const std::byte* const source = from + row * plane_.from_row_stride;
      std::byte* const target = to + row * plane_.to_row_stride;
      if (slice_bytes_ > kBytesAtOnce) {
        CopyPaced(source, slice_bytes_, target);
        continue;
      }
      band.rows = std::min(band_rows_, plane_.rows - row);
      copy_(band, source, target);
      Pace(band.rows * (1 + slice_bytes_ / kBytesPerStep));
    }
  }

  const Lanes lanes_;
  const size_t indices_input_;
  const int64_t count_;
  const int64_t lowest_;
  const int64_t slice_bytes_;
  const int64_t band_rows_;
  const Plane plane_;
  const PlaneKernel copy_;
};

}  // namespace

MadeKernel MakeRearrangementKernel(const KernelRequest& request) {
  const auto* rearrangement = request.node.as<Rearrangement>();
  if (rearrangement == nullptr) return nullptr;
  return std::make_unique<RearrangementKernel>(*rearrangement, request);
}

MadeKernel MakeLookupKernel(const KernelRequest& request) {
  const NodeOperation op(request.network, request.node);
  const Result<Indexing> indexing = ParseIndexing(*op);
  if (!indexing.ok() || indexing->batch_dims != 0) return nullptr;
  const Shape& shape = op->input(0).shape;
  const size_t axis = indexing->axis;
  const Lanes lanes{shape.elements(0, axis), shape[axis], shape.elements(axis + 1, shape.rank())};
  if (request.input(indexing->indices_input).type == OperandType::kTensorInt64) {
    return std::make_unique<LookupKernel<int64_t>>(request, lanes, indexing->indices_input);
  }
  return std::make_unique<LookupKernel<int32_t>>(request, lanes, indexing->indices_input);
}

}  // namespace nnd::tuned
