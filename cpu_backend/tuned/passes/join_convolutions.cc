#include "cpu_backend/tuned/gemm/gemm.h"
#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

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
  if (GemmGainsFromBlock(rewriter.network(), joined, rewriter.target())) node = std::move(joined);
  return false;
}

}  // namespace

Status JoinConvolutions(Network& network, const Target& target) {
  return Rewriter::Run(network, target, JoinAt);
}

}  // namespace nnd::tuned
