// Graphs with random values, on which nnd-cpu is compared with the reference.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "cpu_backend/tuned/options.h"
#include "nnd/graph_builder.h"
#include "nnd/op_type.h"
#include "tools/random_graph/compare.h"

namespace nnd::tuned {

/// Runs on the reference if `device` is null. `kernels` receives the names of those that ran.
Result<std::vector<TensorValue>> Evaluate(const GraphCase& graph_case, Device* device,
                                          uint32_t threads = 0,
                                          std::vector<std::string>* kernels = nullptr);

/// NND_TEST_EFFORT multiplies the number of random graphs, for a longer search.
uint64_t Seeds(uint64_t usual);

// NND_TEST_BRIEF is for emulators. The next two then give only all passes together, and only the
// best instruction set; if that is the architecture's first, the portable one too.

/// These share even the smallest programs among threads.
std::vector<CompilerOptions> EachIsa();
/// All passes, none, and each one alone and left out.
std::vector<CompilerOptions> EachPass();

/// Floats lie in [-`bound`, `bound`]; so do plain integers. Quantized ones take any value.
class Trial : public GraphBuilder {
 public:
  static constexpr OperandType kFloat = OperandType::kTensorFloat32;

  uint32_t RandomInput(const Shape& shape, OperandType type = kFloat,
                       const Quantization& quantization = {}, float bound = 2);
  uint32_t RandomConstant(const Shape& shape, OperandType type = kFloat,
                          const Quantization& quantization = {}, float bound = 0.5F);
  uint32_t InputOf(OperandType type, const Shape& shape, Bytes value);
  uint32_t FloatTensor(const Shape& shape, const std::vector<float>& values);
  /// Adds an operation with outputs of these types, and shapes left to inference.
  std::vector<uint32_t> Run(OpType type, std::vector<uint32_t> inputs,
                            const std::vector<Operand>& outputs);

  /// The results that nothing reads are the outputs.
  GraphCase Finish() const;
  /// Whether they match on each instruction set, with each pass, and on one thread and on all.
  testing::AssertionResult Matches(const Tolerance& tolerance = {}) const;
  /// The names of the kernels that run by default, in order.
  std::string Kernels() const;
  /// Matches, with no reference kernel.
  testing::AssertionResult MatchesFast(const Tolerance& tolerance = {}) const;

 private:
  Bytes RandomValues(const Shape& shape, OperandType type, float bound);

  uint64_t seed_ = 0;
  std::vector<TensorValue> inputs_;
};

}  // namespace nnd::tuned
