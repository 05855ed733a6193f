// Forms of 8-bit operations that NNAPI lacks. A result may differ by one step.
#include "core/ops/forms.h"
#include "core/ops/weights.h"
#include "daemon/lowering/site.h"

namespace nnd::daemon {
namespace {

bool IsQuant8(const Operand& operand) { return kQuant8Tensors.contains(operand.type); }

/// QUANTIZE_LINEAR or DEQUANTIZE_LINEAR, whose parameters are those of its 8-bit operand.
bool RewriteLinear(Site& site) {
  const bool quantizes = site.operation.type == OpType::kQuantizeLinear;
  const Operand& integers = quantizes ? site.output() : site.input(0);
  const OpContext op = site.op();
  const auto is_one_constant = [&](size_t index) {
    return site.input(index).lifetime == Lifetime::kConstant && op.input(index).elements() == 1;
  };
  if (!IsQuant8(integers) || !is_one_constant(1) || (op.has_input(2) && !is_one_constant(2)))
    return false;
  int32_t zero_point = 0;
  if (op.has_input(2)) {
    zero_point = integers.type == OperandType::kTensorQuant8Asymm ? *op.input(2).as<uint8_t>()
                                                                  : *op.input(2).as<int8_t>();
  }
  if (integers.quantization != Quantization{*op.input(1).as<float>(), zero_point}) return false;
  site.Emit(quantizes ? OpType::kQuantize : OpType::kDequantize, {site.operation.inputs[0]},
            site.output(), site.output().shape);
  return true;
}

/// NNAPI has weights per channel for convolutions alone.
bool RewriteAsConvolution(Site& site) {
  const Operand& weights = site.input(1);
  const Shape& shape = site.input(0).shape;
  if (!IsQuant8(site.input(0)) || weights.lifetime != Lifetime::kConstant || !shape.known() ||
      !site.output().shape.known() || weights.type == OperandType::kTensorQuant8Asymm ||
      weights.quantization.zero_point != 0) {
    return false;
  }
  const int64_t units = weights.shape[0];
  const int64_t depth = weights.shape[1];
  if (units == 0 || depth == 0) return false;
  Quantization scales;
  for (int64_t unit = 0; unit < units; ++unit)
    scales.channel_scales.push_back(WeightScale(site.op().input(1), unit));
  GraphBuilder& builder = site.builder;
  const uint32_t filter = builder.Constant(OperandType::kTensorQuant8SymmPerChannel,
                                           {units, 1, 1, depth}, weights.value, scales);
  const bool has_bias = site.op().has_input(2);
  if (has_bias && (site.input(2).lifetime != Lifetime::kConstant ||
                   site.input(2).type != OperandType::kTensorInt32))
    return false;
  const uint32_t bias =
      builder.Constant(OperandType::kTensorInt32, {units},
                       has_bias ? site.input(2).value : Bytes::Of(std::vector<int32_t>(units)));
  const int64_t rows = shape.elements() / depth;
  const uint32_t image = site.Reshape(site.operation.inputs[0], {1, 1, rows, depth});
  constexpr int32_t kValidPadding = 2;
  const uint32_t one = builder.Int32(1);
  const uint32_t sums = site.Emit(
      OpType::kConv2d,
      {image, filter, bias, builder.Int32(kValidPadding), one, one, site.operation.inputs[3]},
      site.output(), {1, 1, rows, units});
  site.Reshape(sums, site.output().shape);
  return true;
}

/// The same operation on floats, between DEQUANTIZE and QUANTIZE.
bool RewriteInFloats(Site& site) {
  if (!IsQuant8(site.input(0)) || !IsQuant8(site.output())) return false;
  const Operand floats;
  std::vector<uint32_t> inputs = site.operation.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (IsQuant8(site.input(i)))
      inputs[i] = site.Emit(OpType::kDequantize, {inputs[i]}, floats, site.input(i).shape);
  }
  const Shape& shape = site.output().shape;
  const OpType type = site.operation.type;
  const uint32_t result =
      type == OpType::kQuantize ? inputs[0] : site.Emit(type, inputs, floats, shape);
  site.Emit(OpType::kQuantize, {result}, site.output(), shape);
  return true;
}

constexpr RuleFor kQuantizedRules[] = {
    {OpType::kDequantizeLinear, RewriteLinear},
    {OpType::kQuantizeLinear, RewriteLinear},
    {OpType::kFullyConnected, RewriteAsConvolution},
    {OpType::kAveragePool2d, RewriteInFloats},
    {OpType::kBatchMatmul, RewriteInFloats},
    {OpType::kDiv, RewriteInFloats},
    {OpType::kLogistic, RewriteInFloats},
    {OpType::kMean, RewriteInFloats},
    {OpType::kMul, RewriteInFloats},
    {OpType::kQuantize, RewriteInFloats},
    {OpType::kReduceSum, RewriteInFloats},
    {OpType::kSoftmax, RewriteInFloats},
    {OpType::kTanh, RewriteInFloats},
};

}  // namespace

std::span<const RuleFor> QuantizedRules() { return kQuantizedRules; }

}  // namespace nnd::daemon
