#include "core/ops/runtime_quantization.h"

#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr TypeSet kNarrow = kQuant8Tensors | TypeSet{kTensorQuant16Symm, kTensorQuant16Asymm};

Result<FeatureLevel> ValidateLinear(const OpContext& op) {
  NND_TRY(op.ExpectCounts({5}, 1));
  const bool quantizes = op.type() == OpType::kQuantizeLinear;
  const OperandType integers = quantizes ? op.output(0).type() : op.input(0).type();
  NND_TRY(op.ExpectOutput(0, quantizes ? kNarrow : kTensorFloat32));
  NND_TRY(op.ExpectInputs({quantizes ? kTensorFloat32 : kNarrow | kTensorInt32, kTensorFloat32,
                           integers, kInt32, kInt32}));
  return FeatureLevel::kExtended;
}

Status InferLinear(const OpContext& op) {
  NND_TRY(ParseScaleLayout(op).status());
  return op.SetOutputShape(0, op.input(0).shape);
}

Result<FeatureLevel> ValidateDynamic(const OpContext& op) {
  NND_TRY(op.ExpectCounts({1}, 3));
  NND_TRY(op.ExpectInput(0, kTensorFloat32));
  NND_TRY(op.ExpectOutput(0, kTensorQuant8Asymm));
  NND_TRY(op.ExpectOutput(1, kTensorFloat32));
  NND_TRY(op.ExpectOutput(2, kTensorQuant8Asymm));
  return FeatureLevel::kExtended;
}

Status InferDynamic(const OpContext& op) {
  NND_TRY(op.SetOutputShape(0, op.input(0).shape));
  NND_TRY(op.SetOutputShape(1, Shape()));
  return op.SetOutputShape(2, Shape());
}

constexpr OpSpec Quantizer(OpType type, std::string_view name, TypeSet types) {
  const bool linear = type != OpType::kDynamicQuantize;
  return {.type = type,
          .name = name,
          .level = FeatureLevel::kExtended,
          .types = types,
          .validate = linear ? ValidateLinear : ValidateDynamic,
          .infer_shapes = linear ? InferLinear : InferDynamic,
          .accepts_omitted = linear,
          .accepts_zero_sized = true};
}

constexpr OpSpec kRuntimeQuantizationOps[] = {
    Quantizer(OpType::kQuantizeLinear, "QUANTIZE_LINEAR", kTensorFloat32),
    Quantizer(OpType::kDequantizeLinear, "DEQUANTIZE_LINEAR", kNarrow | kTensorInt32),
    Quantizer(OpType::kDynamicQuantize, "DYNAMIC_QUANTIZE", kTensorFloat32),
};

}  // namespace

Result<ScaleLayout> ParseScaleLayout(const OpContext& op) {
  if (!op.has_input(0) || !op.has_input(1)) return BadData("inputs 0 and 1 may not be omitted");
  const Tensor& scale = op.input(1);
  if (op.has_input(2) && op.input(2).elements() != scale.elements()) {
    return BadData("input 2 has {} zero points for the {} scales of input 1",
                   op.input(2).elements(), scale.elements());
  }
  if (scale.elements() == 1) return ScaleLayout();
  Shape shape = op.input(0).shape;
  NND_ASSIGN(const size_t axis, op.Axis(3, shape.rank()));
  NND_ASSIGN(const int64_t block, op.IntInRange(4, 0, kMaxDim));
  const ScaleLayout layout{shape[axis], shape.elements(axis + 1, shape.rank()), block};
  if (block > 0) shape[axis] = (layout.size + block - 1) / block;
  NND_TRY(op.ExpectShape(1, block > 0 ? shape : Shape{layout.size}));
  return layout;
}

std::span<const OpSpec> RuntimeQuantizationOps() { return kRuntimeQuantizationOps; }

}  // namespace nnd
