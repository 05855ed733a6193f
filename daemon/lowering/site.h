// What a rule of lowering sees, and builds with.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/ops/op_context.h"
#include "nnd/graph_builder.h"

namespace nnd::daemon {

/// Operations that stand in for others.
struct Rewrite {
  std::vector<uint32_t> replaced;  ///< In running order. The new ones run where the last did.
  std::vector<Operation> operations;
};

/// One operation of a subgraph. Operands keep their indices in `builder`, which gains new ones.
class Site {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  /// For each operand, the operation that writes it, and its reader if there is just one.
  struct Links {
    explicit Links(const Subgraph& subgraph);
    std::vector<uint32_t> writer;
    std::vector<uint32_t> sole_reader;
  };

  Site(const Subgraph& whole, const Links& all_links, uint32_t index, GraphBuilder& target)
      : subgraph(whole),
        links(all_links),
        operation(whole.operations[index]),
        builder(target),
        declared_(whole.operands, operation),
        rewrite_{.replaced = {index}} {}

  OpContext op() { return declared_.context(); }
  const Operand& input(size_t index) const { return subgraph.operands[operation.inputs[index]]; }
  const Operand& output() const { return subgraph.operands[operation.outputs[0]]; }
  Rewrite& rewrite() { return rewrite_; }

  /// Adds an operation with a new output of `like`'s type and quantization, and returns that.
  uint32_t Emit(OpType type, std::vector<uint32_t> inputs, Operand like, const Shape& shape);
  /// The output is like the first input. Arithmetic gets its activation of none.
  uint32_t Apply(OpType type, std::vector<uint32_t> inputs);
  /// Requires: `shape` is known, unless it is that of `value`.
  uint32_t Reshape(uint32_t value, const Shape& shape);
  /// A float32 tensor of one element.
  uint32_t Number(float value);
  uint32_t Int32Vector(std::span<const int64_t> values);

  const Subgraph& subgraph;
  const Links& links;
  const Operation& operation;
  GraphBuilder& builder;

 private:
  DeclaredOperation declared_;
  Rewrite rewrite_;
};

/// Emits the operations of a rewrite, or returns false. The last one's output becomes that of the
/// last operation replaced.
using Rule = bool (*)(Site&);

struct RuleFor {
  OpType type;
  Rule rule;
};
/// The rules for one type are tried in this order.
std::span<const RuleFor> FormulaRules();
std::span<const RuleFor> MovementRules();
std::span<const RuleFor> QuantizedRules();

}  // namespace nnd::daemon
