#include "sample_drivers/sim/arithmetic_faults.h"

#include <algorithm>
#include <cmath>

#include "core/ops/op_context.h"
#include "nnd/op_type.h"

namespace nnd {
namespace {

constexpr size_t kWorkingChannels = 32;
constexpr size_t kFilterInput = 1;
constexpr size_t kBiasInput = 2;

/// Calls `change` with a layer's own copy of one of its inputs, if that is a constant.
template <typename Change>
void ChangeLayers(Graph& graph, size_t input, Change change) {
  using enum OpType;
  constexpr OpType kLayers[] = {kConv2d, kDepthwiseConv2d, kGroupedConv2d, kTransposeConv2d,
                                kFullyConnected};
  for (Subgraph& subgraph : graph.subgraphs) {
    for (Operation& layer : subgraph.operations) {
      if (std::ranges::find(kLayers, layer.type) == std::end(kLayers)) continue;
      Operand operand = subgraph.operands[layer.inputs[input]];
      if (operand.lifetime != Lifetime::kConstant || operand.shape.rank() == 0) continue;
      change(subgraph, layer, operand);
      layer.inputs[input] = static_cast<uint32_t>(subgraph.operands.size());
      subgraph.operands.push_back(std::move(operand));
    }
  }
}

}  // namespace

void IgnoreHighChannels(Graph& graph) {
  ChangeLayers(graph, kFilterInput, [](const Subgraph&, const Operation& layer, Operand& filter) {
    if (layer.type == OpType::kDepthwiseConv2d) return;
    std::vector<std::byte> bytes(filter.value.view().begin(), filter.value.view().end());
    const size_t element_bytes = ElementBytes(filter.type);
    const auto depth = static_cast<size_t>(filter.shape.back());
    for (size_t at = 0; at < bytes.size(); ++at) {
      if (at / element_bytes % depth < kWorkingChannels) continue;
      bytes[at] = static_cast<std::byte>(filter.quantization.zero_point);
    }
    filter.value = Bytes::Copy(bytes);
  });
}

void ReuseLowScales(Graph& graph) {
  ChangeLayers(graph, kFilterInput, [](const Subgraph&, const Operation&, Operand& filter) {
    std::vector<float>& scales = filter.quantization.channel_scales;
    for (size_t c = kWorkingChannels; c < scales.size(); ++c)
      scales[c] = scales[c % kWorkingChannels];
  });
}

void RoundResultsDown(Graph& graph) {
  ChangeLayers(
      graph, kBiasInput, [](const Subgraph& subgraph, const Operation& layer, Operand& bias) {
        const Operand& output = subgraph.operands[layer.outputs[0]];
        if (bias.type != OperandType::kTensorInt32 || !kQuant8Tensors.contains(output.type)) return;
        const double input_scale = subgraph.operands[layer.inputs[0]].quantization.scale;
        const Quantization& filter = subgraph.operands[layer.inputs[kFilterInput]].quantization;
        std::vector<int32_t> values(bias.value.as<int32_t>().begin(),
                                    bias.value.as<int32_t>().end());
        // Rounding down is rounding what is half a step less.
        for (size_t c = 0; c < values.size(); ++c) {
          const double scale =
              c < filter.channel_scales.size() ? filter.channel_scales[c] : filter.scale;
          const double lowered = values[c] - output.quantization.scale / (2 * input_scale * scale);
          values[c] = static_cast<int32_t>(std::max<double>(std::round(lowered), INT32_MIN));
        }
        bias.value = Bytes::Of(values);
      });
}

}  // namespace nnd
