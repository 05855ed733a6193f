#include <algorithm>

#include "cpu_backend/tuned/gemm/gemm.h"
#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// Longer products would run too long between checkpoints.
constexpr int64_t kMaxMatrixElements = int64_t{1} << 20;

Result<Findings<int64_t>> ProductRule(const OpContext& op) {
  NND_ASSIGN(MatMulParams params, ParseMatMul(op));
  Findings<int64_t> found;
  for (const int64_t* field : ProductFields(params)) found.sizes.push_back(*field);
  return found;
}

struct VariableProduct {
  MatMulParams params;
  std::vector<Size> sizes;  // Of ProductFields.

  Size rows() const { return sizes[0]; }
  Size depth() const { return sizes[1]; }
  Size columns() const { return sizes[2]; }
  Size a_batches() const {
    return Dims(std::span(sizes).subspan(3, params.a_batches.rank())).elements();
  }
  Size batches() const { return Dims(std::span(sizes).last(params.batches.rank())).elements(); }
};

std::optional<VariableProduct> AsProduct(const Rewriter& rewriter, const Node* node) {
  const Network& network = rewriter.network();
  if (node == nullptr || !(node->is(OpType::kBatchMatmul) || node->is(OpType::kMatMul)))
    return std::nullopt;
  const Result<MatMulParams> params = ParseMatMul(*NodeOperation(network, *node));
  const ProductEncodings encodings{network[node->inputs[0]], network[node->inputs[1]],
                                   network[node->outputs[0]]};
  // The reference's products can fail, which a kernel on a worker thread may not.
  if (!params.ok() || params->transpose_a || !HasMatMul(*params, encodings, rewriter.target().isa))
    return std::nullopt;
  const Result<Findings<Size>> found = network.Apply(ProductRule, *node);
  if (!found.ok()) return std::nullopt;
  VariableProduct product{*params, found->sizes};
  if (product.depth() * product.columns() > kMaxMatrixElements ||
      (!IsFloat32(encodings.a) && product.depth() > kMaxByteDepth))
    return std::nullopt;
  return product;
}

/// What writes `tensor`, past any reshapes, if nothing else reads any of them.
const Node* PrivateSource(const Rewriter& rewriter, TensorId tensor) {
  const Network& network = rewriter.network();
  while (const Node* node = rewriter.private_producer<Rearrangement>(tensor)) {
    if (!node->as<Rearrangement>()->is_view() || node->inputs.size() != 1 ||
        !AlwaysEqual(network.elements(node->inputs[0]), network.elements(tensor))) {
      return nullptr;
    }
    tensor = node->inputs[0];
  }
  return rewriter.readers(tensor) == 1 ? rewriter.producer(tensor) : nullptr;
}

/// Swaps input `index` of the chain with its input 0. False unless each element is loaded once.
bool MakeFirstInput(Chain& chain, uint32_t index) {
  for (Term& term : chain.terms) {
    if (!term.load) continue;
    uint32_t& input = term.load->input;
    if (input == index && (term.per_row || !chain.loads_whole(term))) return false;
    if (input == index || input == 0) input = index - input;
  }
  return true;
}

bool Fuse(Rewriter& rewriter, Node& node) {
  const Network& network = rewriter.network();
  const std::optional<VariableProduct> mixture = AsProduct(rewriter, &node);
  const Node* const middle = mixture ? PrivateSource(rewriter, node.inputs[0]) : nullptr;
  const Chain* const chain = middle != nullptr ? middle->as<Chain>() : nullptr;
  if (chain == nullptr || chain->results.size() != 1 || chain->terms[chain->results[0]].per_row ||
      (chain->columns != 0 && !AlwaysEqual(chain->columns, mixture->depth())) ||
      !AlwaysEqual(mixture->a_batches(), mixture->batches())) {
    return false;
  }
  const auto encoding = [&](TensorId id) {
    return Operand{.type = network[id].type, .quantization = network[id].quantization};
  };
  for (uint32_t index = 0; index < middle->inputs.size(); ++index) {
    const Node* const first = PrivateSource(rewriter, middle->inputs[index]);
    const std::optional<VariableProduct> scores = AsProduct(rewriter, first);
    if (!scores || IsFloat32(network[first->inputs[0]]) != IsFloat32(network[node.inputs[0]]) ||
        !AlwaysEqual(scores->rows(), mixture->rows()) ||
        !AlwaysEqual(scores->columns(), mixture->depth())) {
      continue;
    }
    Attention attention{scores->params, *chain, mixture->params, encoding(first->outputs[0]),
                        encoding(node.inputs[0])};
    if (!MakeFirstInput(attention.weights, index)) continue;
    std::vector<Size> sizes = scores->sizes;
    sizes.insert(sizes.end(), mixture->sizes.begin(), mixture->sizes.end());
    attention.open_sizes = AssignSizes(AttentionFields(attention), std::move(sizes));
    std::vector<TensorId> others = middle->inputs;
    std::swap(others[0], others[index]);
    std::vector<TensorId> inputs{first->inputs[0], first->inputs[1], node.inputs[1]};
    inputs.insert(inputs.end(), others.begin() + 1, others.end());
    rewriter.Emit(*first, std::move(attention), std::move(inputs), node.outputs[0]);
    return true;
  }
  return false;
}

}  // namespace

Status FuseAttention(Network& network, const Target& target) {
  return Rewriter::Run(network, target, Fuse);
}

}  // namespace nnd::tuned
