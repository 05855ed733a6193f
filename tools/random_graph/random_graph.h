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

/// Every form that RandomGraph tries to make. NNAPI does not have all of them.
std::vector<OpForm> AllOpForms();

struct RandomGraphOptions {
  std::vector<OpForm> forms = AllOpForms();
  size_t operations = 1;
  /// Of the inputs' dimensions.
  int64_t max_dim = 6;
  FeatureLevel max_level = FeatureLevel::k8;
  /// If set, each operation is kept only if this likes the graph that ends with it. It is offered a
  /// few; the last is the most ordinary: NHWC, constant weights, no broadcasting, no activation.
  std::function<bool(const Graph&)> accepts;
};

/// The same on every machine for a seed. It has fewer operations than asked for if no more were
/// found, and there is no graph if none was.
std::optional<GraphCase> RandomGraph(uint64_t seed, const RandomGraphOptions& options);

}  // namespace nnd
