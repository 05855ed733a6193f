#include <algorithm>
#include <cmath>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// Whether a conversion reads or writes `tensor` as its own quantization says.
bool Honours(const Operand& tensor, float scale, float unsigned_zero_point) {
  return tensor.quantization.scale == scale && UnsignedZeroPoint(tensor) == unsigned_zero_point;
}

/// The largest step that all `weights` are multiples of, with at most `max_steps` between the
/// least of them and 0 and the greatest. Weights that were dequantized have one.
std::optional<float> FindGrid(std::span<const float> weights, int max_steps) {
  constexpr float kSlack = 1e-3F;
  float largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::abs(weight));
  if (!std::isnormal(largest)) return std::nullopt;
  for (int steps = max_steps; steps > 0; --steps) {
    const float scale = largest / static_cast<float>(steps);
    const auto on_grid = [&](float weight) {
      return std::abs(weight / scale - std::nearbyint(weight / scale)) < kSlack;
    };
    if (std::ranges::all_of(weights, on_grid)) return scale;
  }
  return std::nullopt;
}

/// The quantization under which `filter` is exactly int8: symmetric per channel, or else per
/// tensor.
std::optional<Quantization> RecoverQuantization(const Operand& filter, float scale_of_zeros) {
  const std::span<const float> weights = filter.value.as<float>();
  const size_t size = weights.size() / filter.shape[0];
  Quantization per_channel;
  for (size_t first = 0; first < weights.size(); first += size) {
    const std::span<const float> channel = weights.subspan(first, size);
    // A channel that training left dead can have weights too small to move any result, on a scale
    // too fine for its bias.
    double total = 0;
    for (const float weight : channel) total += std::abs(weight);
    const std::optional<float> scale =
        255 * total < scale_of_zeros ? scale_of_zeros : FindGrid(channel, 127);
    if (!scale) break;
    per_channel.channel_scales.push_back(*scale);
  }
  if (std::ssize(per_channel.channel_scales) == filter.shape[0]) return per_channel;

  const std::optional<float> scale = FindGrid(weights, 255);
  if (!scale) return std::nullopt;
  const auto [least, greatest] = std::ranges::minmax(weights);
  const auto low = static_cast<int32_t>(std::lrint(std::min(least, 0.0F) / *scale));
  const auto high = static_cast<int32_t>(std::lrint(std::max(greatest, 0.0F) / *scale));
  if (high - low > 255) return std::nullopt;
  return Quantization{*scale, low >= -128 && high <= 127 ? 0 : -128 - low};
}

/// Gives `c` an int8 filter and an int32 bias, if that changes its results only by rounding.
Result<bool> QuantizeWeights(Convolution& c, float input_scale, float output_scale,
                             const Target& target) {
  Operand real = static_cast<const Operand&>(c.filter);
  NND_ASSIGN(real.value, c.filter.weights.Compute(target));
  const std::optional<Quantization> quantization =
      RecoverQuantization(real, output_scale / input_scale / 256);
  if (!quantization) return false;
  c.filter.quantization = *quantization;
  c.filter.type = quantization->channel_scales.empty() ? OperandType::kTensorQuant8AsymmSigned
                                                       : OperandType::kTensorQuant8SymmPerChannel;
  NND_ASSIGN(const NewConstant bias,
             NewConstant::Allocate(c.output.channels * sizeof(int32_t), target.account));
  NND_ASSIGN(const NewConstant filter,
             NewConstant::Allocate(real.shape.elements(), target.account));
  const int64_t size = c.taps() * c.group_inputs();
  for (int64_t channel = 0; channel < c.output.channels; ++channel) {
    const float scale = c.filter_scale(channel);
    const double exact = c.bias.as<float>()[channel] / (double{input_scale} * scale);
    const double error = std::abs(exact - std::nearbyint(exact)) * input_scale * scale;
    if (!(std::abs(exact) + 255.0 * 255 * size < INT32_MAX) || error > output_scale / 16)
      return false;
    bias.as<int32_t>()[channel] = static_cast<int32_t>(std::lrint(exact));
    for (int64_t i = channel * size; i < (channel + 1) * size; ++i) {
      filter.as<int8_t>()[i] = static_cast<int8_t>(std::lrint(real.value.as<float>()[i] / scale) +
                                                   quantization->zero_point);
    }
  }
  c.filter.weights = DerivedConstant(filter.bytes);
  c.bias = bias.bytes;
  return true;
}

/// What `real` is dequantized from.
std::optional<TensorId> FindStored(const Rewriter& rewriter, TensorId real) {
  const Node* producer = rewriter.producer<Chain>(real);
  const Term* term = producer != nullptr ? producer->as<Chain>()->single_function() : nullptr;
  if (term == nullptr || !term->is(Function::kDequantize) ||
      !Honours(rewriter.network()[producer->inputs[0]], term->params.scale, -term->params.offset)) {
    return std::nullopt;
  }
  return producer->inputs[0];
}

/// Changes the form of `node`, whose tensors are now quantized ones, to suit them.
Result<bool> AdaptToIntegers(const Network& network, Node& node, const Target& target) {
  const Operand& input = network[node.inputs[0]];
  const Operand& output = network[node.outputs[0]];
  if (auto* c = node.as<Convolution>()) {
    if (c->residual || c->activation || input.type != output.type) return false;
    NND_ASSIGN(const bool exact,
               QuantizeWeights(*c, input.quantization.scale, output.quantization.scale, target));
    return exact && HasConvolutionKernel(*c, input, output, target.isa);
  }
  if (auto* chain = node.as<Chain>()) {
    Term& term = chain->terms[chain->results[0]];
    if (chain->single_function() == nullptr || !term.is(Function::kAdd)) return false;
    const std::optional<SpanParams> params =
        ByteSum(input, network[node.inputs[1]], output, {term.params.min, term.params.max});
    term.function = Function::kAddBytes;
    term.params = params.value_or(term.params);
    return params.has_value();
  }
  if (const auto* pooling = node.as<Pooling>()) {
    return CanCombine(input, output, pooling->combiner,
                      pooling->window.y.size * pooling->window.x.size);
  }
  if (const auto* reduction = node.as<Reduction>()) {
    return CanCombine(input, output, reduction->combiner, reduction->lanes()->size);
  }
  return (node.as<Rearrangement>() != nullptr || node.as<Resizing>() != nullptr) &&
         std::ranges::all_of(
             node.inputs, [&](TensorId id) { return network.SameEncoding(id, node.outputs[0]); });
}

/// Whether the integer form of `node` would round halves up. Those of convolutions go to even.
bool RoundsHalvesUp(const Node& node) {
  if (const auto* pooling = node.as<Pooling>()) return pooling->combiner == Combiner::kSum;
  if (const auto* reduction = node.as<Reduction>()) return reduction->combiner == Combiner::kSum;
  if (const auto* resizing = node.as<Resizing>()) return resizing->sampling != Sampling::kNearest;
  return node.as<Chain>() != nullptr;
}

/// Replaces a QUANTIZE, and the node before it, by that node's integer form.
Result<bool> FuseQuantized(Rewriter& rewriter, Node& quantize) {
  const Network& network = rewriter.network();
  const Chain* chain = quantize.as<Chain>();
  const Term* term = chain != nullptr ? chain->single_function() : nullptr;
  const TensorId output = quantize.outputs[0];
  if (term == nullptr || (!term->is(Function::kQuantize) && !term->is(Function::kQuantizeEven)) ||
      !Honours(network[output], term->params.scale, term->params.offset)) {
    return false;
  }
  if (const std::optional<TensorId> stored = FindStored(rewriter, quantize.inputs[0])) {
    if (!network.SameEncoding(*stored, output)) return false;
    rewriter.Replace(output, *stored);
    return true;
  }
  const Node* producer = rewriter.producer(quantize.inputs[0]);
  if (producer == nullptr || rewriter.readers(quantize.inputs[0]) != 1) return false;
  if (term->is(Function::kQuantizeEven) && RoundsHalvesUp(*producer)) return false;
  Node fused = *producer;
  fused.outputs = {output};
  for (TensorId& input : fused.inputs) {
    const std::optional<TensorId> stored = FindStored(rewriter, input);
    if (!stored) return false;
    input = *stored;
  }
  NND_ASSIGN(const bool adapted, AdaptToIntegers(network, fused, rewriter.target()));
  if (adapted) rewriter.Emit(std::move(fused));
  return adapted;
}

}  // namespace

Status FuseQuantization(Network& network, const Target& target) {
  return Rewriter::Run(network, target, FuseQuantized);
}

}  // namespace nnd::tuned
