// Seeded random graphs of NNAPI's operations, with known shapes.
//
// Operations that magnify a rounding error, such as FLOOR or a comparison, only ever read exact
// values. So a device that rounds differently from the reference stays within Tolerance::For.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "tools/random_graph/graph_case.h"

namespace nnd {

/// An operation, and the type of its main input.
struct OpForm {
  OpType op{};
  OperandType type{};

  bool operator==(const OpForm&) const = default;
};

/// The forms that RandomGraph can join in one graph. NNAPI does not have all of them.
std::vector<OpForm> AllOpForms();
/// More that it makes, but only in graphs of one operation: control flow, and recurrent cells.
std::vector<OpForm> SoloOpForms();

inline constexpr int kFloat32Bits = 24;

struct RandomGraphOptions {
  std::vector<OpForm> forms = AllOpForms();
  size_t operations = 1;
  /// Of the inputs' dimensions.
  int64_t max_dim = 6;
  /// If not 0, the size of one axis of each main input, usually the last, and of most sizes that an
  /// operation chooses. Sums are then longer than Tolerance::For allows for.
  int64_t wide_dim = 0;
  /// Float32 tensors get values with no more significant bits, which a coarser type holds exactly.
  int float32_bits = kFloat32Bits;
  FeatureLevel max_level = FeatureLevel::k8;
  /// If set, each operation is kept only if this likes the graph that ends with it. It is offered a
  /// few; the last is the most ordinary: NHWC, constant weights, no broadcasting, no activation.
  std::function<bool(const Graph&)> accepts;
};

/// The same on every machine for a seed. It has fewer operations than asked for if no more were
/// found, and there is no graph if none was.
std::optional<GraphCase> RandomGraph(uint64_t seed, const RandomGraphOptions& options);

}  // namespace nnd
