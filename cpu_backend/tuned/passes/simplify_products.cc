// Spares the right side of a product of two variables from being copied before it is read.
#include <algorithm>

#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// The chain that makes `tensor` by scaling another, if nothing else reads it. A factor that
/// could bring values into range, or out of it, stays where it is.
const Node* PrivateScaling(const Rewriter& rewriter, TensorId tensor) {
  const Node* const node = rewriter.private_producer<Chain>(tensor);
  const Term* const term = node != nullptr ? node->as<Chain>()->single_function() : nullptr;
  const bool scales = term != nullptr && term->is(Function::kAffine) && !term->clamps() &&
                      term->params.offset == 0 && term->params.scale >= 0x1p-8F &&
                      term->params.scale <= 1;
  return scales ? node : nullptr;
}

/// The tensor that `tensor` is with its last two axes swapped, if no other axis moves.
std::optional<TensorId> Untransposed(Rewriter& rewriter, const Node& reader, TensorId tensor) {
  const Network& network = rewriter.network();
  const Node* const node = rewriter.producer<Transposition>(tensor);
  Dims dims = network.dims(tensor);
  if (node == nullptr || dims.rank() < 2) return std::nullopt;
  const size_t last = dims.rank() - 1;
  AxisSizes strides = node->as<Transposition>()->strides;
  std::swap(strides[last - 1], strides[last]);
  std::swap(dims[last - 1], dims[last]);
  if (!BoxRegion(dims, strides, DenseStrides(dims)).contiguous()) return std::nullopt;
  return rewriter.Reshape(reader, node->inputs[0], dims);
}

bool SimplifyProduct(Rewriter& rewriter, Node& node) {
  Network& network = rewriter.network();
  if (!(node.is(OpType::kMatMul) || node.is(OpType::kBatchMatmul))) return false;
  const TensorId left = node.inputs[0];
  TensorId right = node.inputs[1];
  const Result<MatMulParams> params = ParseMatMul(*NodeOperation(network, node));
  if (!params.ok() || !(IsFloat32(network[left]) || IsQuant8(network[left])) ||
      network.rank(left) < 2 || network.rank(right) < 2) {
    return false;
  }
  bool transposed = params->transpose_b;
  const auto untranspose = [&] {
    const std::optional<TensorId> source = Untransposed(rewriter, node, right);
    transposed ^= source.has_value();
    right = source.value_or(right);
  };
  const bool alone = rewriter.readers(right) == 1;
  untranspose();
  const Node* const scaling = alone ? PrivateScaling(rewriter, right) : nullptr;
  if (scaling != nullptr && network.elements(left).sample() <= network.elements(right).sample()) {
    Chain chain = *scaling->as<Chain>();
    chain.elements = network.elements(left);
    right = scaling->inputs[0];
    node.inputs[0] =
        rewriter.Emit(node, std::move(chain), {left}, network.AddLike(left, network.dims(left)));
    untranspose();
  }
  if (right == node.inputs[1]) return false;
  const auto flag = [&](bool value) {
    return network.AddConstant(OperandType::kBool, {}, Bytes::Of<uint8_t>({value}));
  };
  node.type = OpType::kBatchMatmul;
  node.inputs = {node.inputs[0], right, flag(params->transpose_a), flag(transposed)};
  return false;
}

}  // namespace

Status SimplifyProducts(Network& network, const Target& target) {
  return Rewriter::Run(network, target, SimplifyProduct);
}

}  // namespace nnd::tuned
