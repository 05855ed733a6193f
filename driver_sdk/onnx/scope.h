// One subgraph while it is being written: the value that holds each of its operands.
#pragma once

#include "driver_sdk/onnx/draft.h"

namespace nnd::onnx_writer {

/// ONNX's images have their channels first. An NHWC operand stays transposed from one operation to
/// the next, and is turned back only for a reader that needs it so.
enum class Layout : uint8_t { kDeclared, kChannelsFirst };

/// Wraps stored integers in DequantizeLinear, if `operand` is quantized. `order` says how the axes
/// of `stored` differ from the operand's, unless it is empty.
Value Dequantized(Draft& draft, Value stored, const Operand& operand, const Longs& order = {});
/// The reverse: real values as `operand` stores them.
Value Quantized(Draft& draft, Value real, const Operand& operand);
/// Whether it has 8 or 16 bits, which stand for real numbers.
bool IsQuantized(const Operand& operand);

class Scope {
 public:
  Scope(Draft& draft, const Graph& graph, const Subgraph& subgraph);

  Draft& draft() const { return draft_; }
  const Graph& graph() const { return graph_; }
  const Subgraph& subgraph() const { return subgraph_; }

  /// The operand's stored values; nothing if it is omitted.
  /// Requires: it is set or constant. For kChannelsFirst it has rank 4, or less if it is constant.
  Value Stored(uint32_t operand, Layout layout = Layout::kDeclared);
  /// The same with its axes in `order`. A constant of lower rank gains leading axes first.
  Value Transposed(uint32_t operand, const Longs& order);
  void Set(uint32_t operand, Value stored, Layout layout = Layout::kDeclared);
  bool IsHeldChannelsFirst(uint32_t operand) const { return bool{slots_[operand].channels_first}; }
  /// What is declared, and what has been inferred.
  const Shape& shape(uint32_t operand) const { return slots_[operand].shape; }
  /// Adds to that. Does nothing with a shape that contradicts it.
  void Refine(uint32_t operand, const Shape& shape);

  /// Requires: all that it reads is set.
  Status Write(const Operation& operation);

 private:
  struct Slot {
    Value declared;
    Value channels_first;
    Shape shape;
  };

  Value Transpose(uint32_t operand, Value stored, const Longs& order);

  Draft& draft_;
  const Graph& graph_;
  const Subgraph& subgraph_;
  std::vector<Slot> slots_;
};

inline const Longs kToChannelsFirst{0, 3, 1, 2};

}  // namespace nnd::onnx_writer
