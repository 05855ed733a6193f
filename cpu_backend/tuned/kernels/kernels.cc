#include "cpu_backend/tuned/kernels/kernels.h"

#include <algorithm>

#include "cpu_backend/tuned/gemm/gemm.h"

namespace nnd::tuned {
namespace {

using Maker = MadeKernel (*)(const KernelRequest&);

/// For the compiler's own forms, best first.
constexpr Maker kDetailMakers[] = {
    MakeGemmKernel,      MakeXnnpackKernel,     MakeChainKernel,  MakeRearrangementKernel,
    MakeReductionKernel, MakePoolingKernel,     MakeResizeKernel, MakeRecurrenceKernel,
    MakeAttentionKernel, MakeControlFlowKernel,
};

struct OperationMaker {
  OpType type;
  Maker make;
};

constexpr OperationMaker kOperationMakers[] = {
    {OpType::kArgmax, MakeArgmaxKernel},
    {OpType::kArgmin, MakeArgmaxKernel},
    {OpType::kCast, MakeCastKernel},
    {OpType::kAdd, MakeIntegerKernel},
    {OpType::kSub, MakeIntegerKernel},
    {OpType::kMul, MakeIntegerKernel},
    {OpType::kMaximum, MakeIntegerKernel},
    {OpType::kMinimum, MakeIntegerKernel},
    {OpType::kEqual, MakeIntegerKernel},
    {OpType::kNotEqual, MakeIntegerKernel},
    {OpType::kLess, MakeIntegerKernel},
    {OpType::kLessEqual, MakeIntegerKernel},
    {OpType::kGreater, MakeIntegerKernel},
    {OpType::kGreaterEqual, MakeIntegerKernel},
    {OpType::kSelect, MakeIntegerKernel},
    {OpType::kTopkV2, MakeTopKKernel},
    {OpType::kTopKAxis, MakeTopKKernel},
    {OpType::kGridSample, MakeGridSampleKernel},
    {OpType::kRandomMultinomial, MakeUniformKernel},
    {OpType::kBatchMatmul, MakeMatMulKernel},
    {OpType::kMatMul, MakeMatMulKernel},
    {OpType::kDft, MakeFourierKernel},
    {OpType::kGather, MakeLookupKernel},
    {OpType::kTake, MakeLookupKernel},
    {OpType::kQuantizedLstm, MakeIntegerLstmKernel},
    {OpType::kIntegerSequenceLstm, MakeIntegerLstmKernel},
    {OpType::kHybridFullyConnected, MakeHybridProductKernel},
    {OpType::kMatMulInteger, MakeIntegerProductKernel},
    {OpType::kDynamicQuantize, MakeDynamicQuantizeKernel},
    {OpType::kBlockFullyConnected, MakeBlockProductKernel},
    {OpType::kRotaryEmbedding, MakeRotaryKernel},
    {OpType::kAttention, MakeCachedAttentionKernel},
};

}  // namespace

MadeKernel MakeKernel(const KernelRequest& request) {
  if (request.node.as<Interpreted>() != nullptr) return MakeReferenceKernel(request);
  if (request.node.plain()) {
    const bool looks_up = request.node.is(OpType::kGather) || request.node.is(OpType::kTake);
    if (!looks_up && HasFloat64(request.network, request.node)) return MakeReferenceKernel(request);
    for (const OperationMaker& maker : kOperationMakers) {
      if (maker.type != request.node.type) continue;
      if (MadeKernel kernel = maker.make(request); !kernel.ok() || *kernel != nullptr)
        return kernel;
    }
    return MakeReferenceKernel(request);
  }
  for (const Maker make : kDetailMakers) {
    if (MadeKernel kernel = make(request); !kernel.ok() || *kernel != nullptr) return kernel;
  }
  return OpFailed("the compiler has no kernel for what it made of the operation");
}

bool HasConvolutionKernel(const Convolution& convolution, const Operand& input,
                          const Operand& output, Isa isa) {
  return GemmTakes(convolution, isa) || XnnpackTakes(convolution, input, output);
}

bool HasKernelFor(OpType type) {
  return std::any_of(std::begin(kOperationMakers), std::end(kOperationMakers),
                     [&](const OperationMaker& maker) { return maker.type == type; });
}

}  // namespace nnd::tuned
