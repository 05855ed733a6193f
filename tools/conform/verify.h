// Finds where devices part from the reference on a user's model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "nnd/compilation.h"
#include "tools/random_graph/graph_case.h"

namespace nnd::conform {

struct Divergence {
  uint32_t operation = 0;   ///< Its index in the main subgraph.
  std::string description;  ///< Names the operation, and says what is wrong.
};

struct DeviceCount {
  std::string name;
  size_t operations_compared = 0;
};

struct Verification {
  /// Those whose results depend on the inputs' values. The rest only compute constants.
  size_t operations = 0;
  /// Those that were compared one by one, on any device.
  size_t operations_compared = 0;
  /// The named devices, up to the first that diverges.
  std::vector<DeviceCount> devices;
  std::optional<Divergence> divergence;
};

/// Runs each operation alone, on the reference's values, so that no rounding adds up; and then the
/// whole model, more leniently, since a device may go wrong only where it joins operations.
///
/// Of several named devices, each first gets all the operations that it supports, alone and then
/// together, wherever placement would have put them.
Result<Verification> Verify(const GraphCase& model, const CompileOptions& options);

}  // namespace nnd::conform
