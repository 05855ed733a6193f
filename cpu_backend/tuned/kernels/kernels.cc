#include "cpu_backend/tuned/kernels/kernels.h"

#include <algorithm>

#include "cpu_backend/tuned/gemm/gemm.h"

namespace nnd::tuned {
namespace {

using Maker = MadeStep (*)(const StepRequest&);

/// For the compiler's own forms, best first.
constexpr Maker kDetailMakers[] = {
    MakeGemmStep,      MakeXnnpackStep,     MakeChainStep,  MakeRearrangementStep,
    MakeReductionStep, MakePoolingStep,     MakeResizeStep, MakeRecurrenceStep,
    MakeAttentionStep, MakeControlFlowStep,
};

struct OperationMaker {
  OpType type;
  Maker make;
};

constexpr OperationMaker kOperationMakers[] = {
    {OpType::kArgmax, MakeArgmaxStep},
    {OpType::kArgmin, MakeArgmaxStep},
    {OpType::kCast, MakeCastStep},
    {OpType::kBatchMatmul, MakeMatMulStep},
    {OpType::kMatMul, MakeMatMulStep},
    {OpType::kDft, MakeFourierStep},
    {OpType::kGather, MakeLookupStep},
    {OpType::kTake, MakeLookupStep},
    {OpType::kQuantizedLstm, MakeIntegerLstmStep},
    {OpType::kIntegerSequenceLstm, MakeIntegerLstmStep},
    {OpType::kHybridFullyConnected, MakeHybridProductStep},
    {OpType::kMatMulInteger, MakeIntegerProductStep},
    {OpType::kDynamicQuantize, MakeDynamicQuantizeStep},
};

}  // namespace

MadeStep MakeStep(const StepRequest& request) {
  if (request.node.as<Interpreted>() != nullptr) return MakeReferenceStep(request);
  if (request.node.plain()) {
    const bool looks_up = request.node.is(OpType::kGather) || request.node.is(OpType::kTake);
    if (!looks_up && HasFloat64(request.network, request.node)) return MakeReferenceStep(request);
    for (const OperationMaker& maker : kOperationMakers) {
      if (maker.type != request.node.type) continue;
      if (MadeStep step = maker.make(request); !step.ok() || *step != nullptr) return step;
    }
    return MakeReferenceStep(request);
  }
  for (const Maker make : kDetailMakers) {
    if (MadeStep step = make(request); !step.ok() || *step != nullptr) return step;
  }
  return OpFailed("the compiler has no kernel for what it made of the operation");
}

bool HasConvolutionKernel(const Convolution& convolution, const Operand& input,
                          const Operand& output, Isa isa) {
  return GemmTakes(convolution, isa) || XnnpackTakes(convolution, input, output);
}

bool HasStepFor(OpType type) {
  return std::any_of(std::begin(kOperationMakers), std::end(kOperationMakers),
                     [&](const OperationMaker& maker) { return maker.type == type; });
}

}  // namespace nnd::tuned
