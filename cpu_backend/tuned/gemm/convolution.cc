// Chooses how to compute a Convolution or a ConvolutionBlock.
#include <algorithm>

#include "cpu_backend/tuned/gemm/gemm.h"
#include "cpu_backend/tuned/gemm/pipeline.h"
#include "cpu_backend/tuned/gemm/transposed.h"
#include "cpu_backend/tuned/gemm/winograd.h"

namespace nnd::tuned {
namespace {

using gemm::LayerSpec;
using gemm::Pipeline;

class PipelineKernel final : public PreparedKernel {
 public:
  PipelineKernel(Pipeline pipeline, std::string_view name, bool has_residual)
      : pipeline_(std::move(pipeline)), name_(name), has_residual_(has_residual) {}

  std::string_view name() const override { return name_; }
  uint64_t thread_scratch_bytes() const override { return pipeline_.thread_scratch_bytes(); }
  Status Run(const Frame& frame) const override {
    pipeline_.Run({frame.input(0), has_residual_ ? frame.input(1) : nullptr, frame.output(0)},
                  frame);
    return {};
  }

 private:
  const Pipeline pipeline_;
  const std::string_view name_;
  const bool has_residual_;
};

std::vector<LayerSpec> LayersOf(const Network& network, const Node& node) {
  std::vector<LayerSpec> layers;
  if (const auto* convolution = node.as<Convolution>()) {
    layers.push_back({*convolution});
  } else if (const auto* block = node.as<ConvolutionBlock>()) {
    for (const Convolution& layer : block->layers) layers.push_back({layer});
    for (size_t i = 0; i < block->between.size(); ++i) {
      layers[i].output = layers[i + 1].input = &block->between[i];
    }
  } else {
    return {};
  }
  layers.front().input = &network[node.inputs[0]];
  layers.back().output = &network[node.outputs[0]];
  if (node.inputs.size() > 1) layers.back().residual = &network[node.inputs[1]];
  return layers;
}

}  // namespace

bool GemmTakes(const Convolution& convolution, Isa isa) {
  if (convolution.transposed) return gemm::TakesTransposed(convolution, isa);
  // A quantized residual would take a depthwise layer off its own kernel.
  const bool depthwise = convolution.groups > 1 && convolution.group_inputs() == 1;
  return !(depthwise && convolution.residual && !IsFloat32(convolution.filter)) &&
         Pipeline::Takes(convolution, isa);
}

bool GemmGainsFromBlock(const Network& network, const Node& node, const Target& target) {
  const auto joins = [&](const Convolution& layer) {
    return Pipeline::Takes(layer, target.isa) &&
           gemm::WinogradSide(layer, *gemm::KernelsFor(target.isa)) == 0;
  };
  return std::ranges::all_of(node.as<ConvolutionBlock>()->layers, joins) &&
         Pipeline::GainsFromJoining(LayersOf(network, node), target);
}

MadeKernel MakeGemmKernel(const KernelRequest& request) {
  const Target& target = request.target;
  std::vector<LayerSpec> layers = LayersOf(request.network, request.node);
  if (layers.empty()) return nullptr;
  std::string_view name = "convolution block";
  if (layers.size() == 1) {
    const Convolution& c = layers[0].convolution;
    if (!GemmTakes(c, target.isa)) return nullptr;
    if (c.transposed) return gemm::MakeTransposedKernel(layers[0], target);
    if (const int side = gemm::WinogradSide(c, *gemm::KernelsFor(target.isa)); side != 0) {
      return gemm::MakeWinogradKernel(layers[0], side, target);
    }
    name = c.groups > 1 && c.group_inputs() == 1 ? "depthwise convolution"
           : c.taps() == 1                       ? "matrix product"
                                                 : "convolution";
  }
  NND_ASSIGN(Pipeline pipeline, Pipeline::Prepare(std::move(layers), target));
  return std::make_unique<PipelineKernel>(std::move(pipeline), name,
                                          request.node.inputs.size() > 1);
}

}  // namespace nnd::tuned
