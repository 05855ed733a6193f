// The rules of the pass Lower, one table for each family of operations.
#pragma once

#include <span>

#include "cpu_backend/tuned/passes/rewriter.h"

namespace nnd::tuned {

/// A plain node whose shapes have been checked, and whose input 0 and outputs are not empty.
struct Site {
  Rewriter& rewriter;
  Network& network;
  const Node& node;
  const OpContext& op;  ///< See NodeOperation.

  const OpenOperand& input(size_t index) const { return network[node.inputs[index]]; }
  const OpenOperand& output(size_t index = 0) const { return network[node.outputs[index]]; }
  bool constant(size_t index) const { return network.constant(node.inputs[index]); }
  Result<Findings<Size>> Apply(Rule rule) const { return network.Apply(rule, node); }
};

struct Lowering {
  OpType type{};
  /// Emits what replaces the node and returns true, or returns false: for instance, if a parameter
  /// is not a constant.
  Result<bool> (*lower)(const Site&) = nullptr;
};

std::span<const Lowering> ConvolutionLowerings();
std::span<const Lowering> ImageLowerings();
std::span<const Lowering> ElementwiseLowerings();
std::span<const Lowering> RowLowerings();
std::span<const Lowering> MovementLowerings();
std::span<const Lowering> RecurrentLowerings();
std::span<const Lowering> AttentionLowerings();

/// The Geometry of the parameters that `kParse` gives, for Site::Apply.
template <auto kParse>
Result<Findings<int64_t>> GeometryRule(const OpContext& op) {
  NND_ASSIGN(const auto params, kParse(op));
  Findings<int64_t> found;
  for (const int64_t* field : GeometryFields(params)) {
    (found.sizes.size() < 8 ? found.sizes : found.offsets).push_back(*field);
  }
  return found;
}
/// Applies such a rule.
Result<Geometry> FindGeometry(const Site& site, Rule rule);

/// Emits `form`, a node with no tensors yet, from input 0 to output 0 of the site. If `nchw`, that
/// is how those two are laid out; the form sees the images of `geometry`.
/// Each channel of the input is given to it `repeats` times.
void EmitOnImages(const Site& site, Node form, const Geometry& geometry, bool nchw,
                  int64_t repeats = 1);

/// Adds terms that give the real values of input `index` of a chain, which is `tensor`; and that
/// turn real `values` into what `tensor` stores. Requires: it is float32, uint8 or int8.
int LoadReal(Chain& chain, uint32_t index, const Operand& tensor);
int StoreReal(Chain& chain, int values, const Operand& tensor, Range<float> clamp = kUnbounded);
inline bool IsFloat32OrQuant8(const Operand& tensor) {
  return IsFloat32(tensor) || IsQuant8(tensor);
}

/// Runs the site's reference kernel on other inputs, into outputs of other types. Returns their
/// values, or none if the kernel refuses.
std::vector<Bytes> Evaluate(const Site& site, std::span<const Operand> inputs,
                            std::span<const Operand> outputs);

}  // namespace nnd::tuned
