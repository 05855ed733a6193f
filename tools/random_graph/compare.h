#pragma once

#include <span>

#include "tools/random_graph/graph_case.h"

namespace nnd {

/// How far a right answer may be from the reference's. Booleans and plain integers must be equal.
struct Tolerance {
  /// Relative to 1 + |expected element| + the root mean square of the expected tensor.
  double float32 = 1e-5;
  double float16 = 5.0 / 1024;
  /// In stored values.
  double quantized = 1;
  /// How many times that a type of 16 bits may be off.
  double quantized16_factor = 1;

  /// For the results of RandomGraph: the above, once for each operation.
  static Tolerance For(const Graph& graph);
};

/// Of the errors of many elements, each as a share of what its tolerance allows. Right values at
/// the ends of a tensor's range are left out, since a clamp hides errors.
struct ErrorSums {
  double count = 0;
  double sum = 0;
  double squares = 0;
};

/// Fails, naming the element that is furthest out, unless shapes are equal and values close. Adds
/// to `sums`, unless that is null.
Status CompareTensors(const Operand& operand, const TensorValue& expected,
                      const TensorValue& actual, const Tolerance& tolerance,
                      ErrorSums* sums = nullptr);

/// The same for all the outputs of `graph`.
Status CompareOutputs(const Graph& graph, std::span<const TensorValue> expected,
                      std::span<const TensorValue> actual, const Tolerance& tolerance,
                      ErrorSums* sums = nullptr);

}  // namespace nnd
