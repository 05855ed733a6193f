// Finds where devices part from the reference on a user's model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "nnd/compilation.h"
#include "tools/random_graph/graph_case.h"

namespace nnd::conform {

struct Divergence {
  uint32_t operation = 0;   ///< Its index in the main subgraph.
  std::string description;  ///< Names the operation, and says what is wrong.
};

struct Verification {
  /// Those that were compared one by one. The rest only compute constants, or are not taken alone.
  size_t operations_compared = 0;
  std::optional<Divergence> divergence;
};

/// Runs each operation alone, on the reference's values, so that no rounding adds up; and then the
/// whole model, more leniently, since a device may go wrong only where it joins operations.
Result<Verification> Verify(const GraphCase& model, const CompileOptions& options);

}  // namespace nnd::conform
