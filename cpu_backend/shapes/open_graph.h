// Operands and subgraphs as the walk writes them, with what depends on open dimensions.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "cpu_backend/shapes/size.h"
#include "nnd/graph.h"

namespace nnd {

/// A tensor this small can be arithmetic on shapes, and is worked out along with them.
inline constexpr int64_t kMaxSmallElements = 32;

/// Its `shape` and `value` are those of the sample.
struct OpenOperand : Operand {
  /// Empty if none is open.
  std::vector<Size> open_dims;
  /// Of a small constant, whose dimensions are then fixed: the bits of each element, as a signed
  /// number. Empty if none is open.
  std::vector<Size> open_elements;

  bool open() const { return !open_dims.empty() || !open_elements.empty(); }
  /// Whether it has one value for all shapes.
  bool constant() const { return lifetime == Lifetime::kConstant && open_elements.empty(); }
  bool small() const { return shape.known() && shape.elements() <= kMaxSmallElements; }
  /// Requires: `shape.known()`.
  Dims dims() const { return open_dims.empty() ? Dims::Fixed(shape) : Dims(open_dims); }
  void set_dims(const Dims& dims);
  /// Whether its shape is compatible with `declared`. If so, it is assumed to stay that way.
  bool Fits(const Shape& declared) const;
  /// Requires: it is of Lifetime::kConstant.
  Size element(size_t index) const;
  /// Makes it of Lifetime::kConstant.
  void set_elements(std::span<const Size> elements);
};

/// Element `index` of `data`, as OpenOperand::open_elements has it.
int64_t LoadBits(const std::byte* data, size_t element_bytes, size_t index);
void StoreBits(int64_t bits, std::byte* data, size_t element_bytes, size_t index);

/// When an operation of an outline can run.
enum class Stage : uint8_t {
  kKnown,      ///< Its shapes and parameters have been checked.
  kUnchecked,  ///< Its shapes are known, but only its reference kernel can check it.
  kAlone,      ///< After those. Only running it shows the shapes of its outputs.
  kLater,      ///< After all of those, whose values or shapes it needs to be outlined.
};

struct OpenOperation : Operation {
  /// The operation of the original's main subgraph that it came from.
  uint32_t origin = 0;
  Stage stage = Stage::kKnown;
};

struct OpenSubgraph {
  std::deque<OpenOperand> operands;
  std::vector<OpenOperation> operations;
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;

  static OpenSubgraph Of(const Subgraph& subgraph);
  /// Open dimensions become unknown ones, and constants with open elements temporaries.
  Subgraph Closed() &&;

  const OpenOperand& output(size_t index) const { return operands[outputs[index]]; }
  uint32_t Add(OpenOperand operand, Lifetime lifetime);
  /// Whether all shapes are known.
  bool complete() const;
  /// Drops the operations, and the operands, that no output depends on.
  void DropUnused();
};

}  // namespace nnd
