#include "core/ops/svdf.h"

#include <algorithm>

#include "cpu_backend/reference/cell.h"
#include "cpu_backend/reference/matrix.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

Status Svdf(const KernelContext& op) {
  NND_ASSIGN(const SvdfParams params, ParseSvdf(op));
  NND_ASSIGN(const std::span<float> features, op.Scratch<float>(params.units * params.rank));
  NND_ASSIGN(const std::span<float> memory, op.Scratch<float>(params.memory));
  const float* old_state = op.input(4).as<float>();
  float* new_state = op.output(0).as<float>();
  float* output = op.output(1).as<float>();
  FillPaced(op.output(0).as<float>(), op.output(0).elements(), 0);
  for (int64_t batch = 0; batch < params.batches; ++batch) {
    FillPaced(features.data(), features.size(), 0);
    AddMatrixTimesVector(op.input(1).as<float>(), RowOf<float>(op.input(0), batch), features);
    for (int64_t unit = 0; unit < params.units; ++unit) {
      double sum = op.has_input(3) ? op.input(3).as<float>()[unit] : 0;
      for (int64_t filter = unit * params.rank; filter < (unit + 1) * params.rank; ++filter) {
        CopyPaced(old_state, params.memory - 1, memory.data());
        memory.back() = features[filter];
        const float* weight = RowOf<float>(op.input(2), filter).data();
        EachPaced(memory, [&](float value) { sum += value * *weight++; });
        CopyPaced(memory.data() + 1, params.memory - 1, new_state);
        old_state += params.state_stride;
        new_state += params.state_stride;
      }
      *output++ = Activate(params.activation, static_cast<float>(sum));
    }
  }
  return {};
}

constexpr Kernel kSvdfKernels[] = {{OpType::kSvdf, Svdf, true}};

}  // namespace

std::span<const Kernel> SvdfKernels() { return kSvdfKernels; }

}  // namespace nnd
