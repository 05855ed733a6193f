#include "cpu_backend/tuned/gemm/gemm.h"
#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// Larger images, whose rows no longer fit the cache, then get an outline of their own.
void AssumeGain(const Network& network, Node block, Target target) {
  target.account = nullptr;
  target.supervision = {};
  Network encodings;
  for (auto* list : {&block.inputs, &block.outputs}) {
    for (TensorId& id : *list) {
      id = encodings.Add({.type = network[id].type, .quantization = network[id].quantization});
    }
  }
  network.formulas->Assume([=](const Valuation& valuation) {
    Node bound = block;
    ReplaceSizes(bound, std::cref(valuation));
    return GemmGainsFromBlock(encodings, bound, target);
  });
}

Result<bool> JoinAt(Rewriter& rewriter, Node& node) {
  const Convolution* last = node.as<Convolution>();
  if (last == nullptr) return false;
  const TensorId between = node.inputs[0];
  ConvolutionBlock block;
  const Node* producer = rewriter.private_producer<ConvolutionBlock>(between);
  if (producer != nullptr) {
    block = *producer->as<ConvolutionBlock>();
  } else {
    producer = rewriter.private_producer<Convolution>(between);
    if (producer == nullptr) return false;
    block.layers = {*producer->as<Convolution>()};
  }
  block.layers.push_back(*last);
  block.between.push_back(rewriter.network()[between]);
  Node joined{node, producer->origin, std::move(block)};
  joined.type = producer->type;
  joined.inputs[0] = producer->inputs[0];
  Network& network = rewriter.network();
  if (!GemmGainsFromBlock(network, joined, rewriter.target())) return false;
  if (IsOpen(network, joined)) AssumeGain(network, joined, rewriter.target());
  node = std::move(joined);
  return false;
}

}  // namespace

Status JoinConvolutions(Network& network, const Target& target) {
  return Rewriter::Run(network, target, JoinAt);
}

}  // namespace nnd::tuned
