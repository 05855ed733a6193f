// A random graph under construction, as recipes see it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "nnd/graph_builder.h"
#include "nnd/op_type.h"
#include "tools/random_graph/random_graph.h"

namespace nnd {

/// SplitMix64. The standard distributions differ between libraries, so they are not used.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next();
  /// From `low` to `high`, both included.
  int32_t Int(int64_t low, int64_t high) {
    return static_cast<int32_t>(low + static_cast<int64_t>(Next() % (high - low + 1)));
  }
  float Real(float low, float high) {
    return low + (high - low) * static_cast<float>(Next() >> 40) * 0x1p-24F;
  }

 private:
  uint64_t state_;
};

/// The real values of a new tensor. Those of 8 bits always fill their range.
struct Domain {
  float low = -2;
  float high = 2;
};
inline constexpr Domain kPositive{0.25F, 3};

/// Each call draws from the generator, so calls belong in separate statements or in a braced list,
/// whose order the language fixes.
class Draft : public GraphBuilder {
 public:
  Draft(Random& random, const RandomGraphOptions& options) : random_(&random), options_(&options) {}

  /// While set, Unusual is always false.
  bool plain = false;

  int32_t Int(int64_t low, int64_t high) { return random_->Int(low, high); }
  float Real(float low, float high) { return random_->Real(low, high); }
  int32_t SmallDim() { return Int(1, options_->max_dim); }
  /// A size of the recipe's own choosing, such as its output's channels.
  int32_t Dim() {
    return wide() && Int(0, 3) != 0 ? static_cast<int32_t>(options_->wide_dim) : SmallDim();
  }
  bool wide() const { return options_->wide_dim != 0; }
  /// Whether to take a less common form of an operation.
  bool Unusual() { return !plain && Int(0, 2) == 0; }
  Quantization QuantizationFor(OperandType type);

  /// A copy, which stays valid as operands are added.
  Operand at(uint32_t index) const { return operand(index); }

  /// These make a tensor of random values like `like`: an input, or a constant, or either.
  uint32_t RandomInput(const Operand& like, Domain domain = {});
  uint32_t RandomConstant(const Operand& like, Domain domain = {});
  uint32_t RandomWeights(const Operand& like, Domain domain = {});

  uint32_t FusedActivation() { return Int32(Unusual() ? Int(1, 3) : 0); }
  /// A scalar of the precision that goes with a tensor of `type`.
  uint32_t FloatFor(OperandType type, float value);
  uint32_t Int32Tensor(const Shape& shape, const std::vector<int32_t>& values);

  /// Adds the operation, with outputs of the type and quantization of `like`.
  void Emit(OpType type, std::vector<uint32_t> inputs, const Operand& like, size_t outputs = 1);

  /// Keeps a result whose values are not specified from becoming an output.
  void MarkScratch(uint32_t index) { scratch_.push_back(index); }
  /// Adds a subgraph for IF or WHILE, and an operand that refers to it.
  uint32_t Refer(Subgraph subgraph);
  /// Those subgraphs, after an empty main one.
  const Graph& nested() const { return nested_; }

  /// What no operation reads becomes an output.
  GraphCase Finish() const;

 private:
  Bytes RandomBytes(const Operand& like, Domain domain);

  Random* random_;
  const RandomGraphOptions* options_;
  Graph nested_{.subgraphs = {Subgraph()}};
  std::vector<uint32_t> scratch_;
  std::vector<TensorValue> input_values_;
};

/// How an operation treats an error in its main input, and whether it adds its own.
enum class Numerics {
  kExact,      ///< Passes it on.
  kLinear,     ///< Rounds, but the recipe keeps its gain below 1.
  kSmooth,     ///< May magnify it, too much for a quantized type.
  kSensitive,  ///< May magnify it without bound.
};

/// Adds one operation that reads operand `x`. It need not be valid: then it is thrown away.
struct Recipe {
  OpType type{};
  void (*add)(Draft& draft, OpType type, uint32_t x) = nullptr;
  Numerics numerics{};
  size_t min_rank = 1;
  size_t max_rank = 4;
  Domain domain;  ///< Of `x`, which is a new input unless this is the default.
};

std::span<const Recipe> ArithmeticRecipes();
std::span<const Recipe> MovementRecipes();
std::span<const Recipe> RecurrentRecipes();
std::span<const Recipe> ControlFlowRecipes();

}  // namespace nnd
