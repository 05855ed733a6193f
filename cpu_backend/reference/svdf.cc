#include "core/ops/svdf.h"

#include <algorithm>
#include <numeric>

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
  std::ranges::fill(op.output(0).view<float>(), 0);
  Pacer pacer(op);
  for (int64_t batch = 0; batch < params.batches; ++batch) {
    std::ranges::fill(features, 0);
    AddMatrixTimesVector(op.input(1).as<float>(), RowOf<float>(op.input(0), batch), features);
    for (int64_t unit = 0; unit < params.units; ++unit) {
      double sum = op.has_input(3) ? op.input(3).as<float>()[unit] : 0;
      for (int64_t filter = unit * params.rank; filter < (unit + 1) * params.rank; ++filter) {
        std::copy_n(old_state, params.memory - 1, memory.begin());
        memory.back() = features[filter];
        sum = std::inner_product(memory.begin(), memory.end(),
                                 RowOf<float>(op.input(2), filter).begin(), sum);
        std::ranges::copy(memory.subspan(1), new_state);
        old_state += params.state_stride;
        new_state += params.state_stride;
      }
      *output++ = Activate(params.activation, static_cast<float>(sum));
    }
    NND_TRY(pacer.Advance(op.input(1).elements() + op.input(2).elements()));
  }
  return {};
}

constexpr Kernel kSvdfKernels[] = {{OpType::kSvdf, Svdf, true}};

}  // namespace

std::span<const Kernel> SvdfKernels() { return kSvdfKernels; }

}  // namespace nnd
