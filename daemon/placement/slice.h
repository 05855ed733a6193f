// A device is asked only about the part of a graph that it can understand.
#pragma once

#include <optional>
#include <vector>

#include "nnd/device.h"

namespace nnd::daemon {

/// An answer for each operation, indexed by subgraph and then by operation.
using SupportTable = std::vector<std::vector<Support>>;

/// The question to put to one device, and the way back from its answers.
class Slice {
 public:
  enum class Scope : uint8_t {
    kMain,  ///< The table has one row.
    kAllSubgraphs,
  };

  /// Leaves out the operations above the device's feature level, or of extensions that it lacks.
  /// `graph` must be valid, and is borrowed. Fails if what is left does not make a valid graph.
  static Result<Slice> Make(const Graph& graph, const DeviceInfo& device, Scope scope);

  /// Its main subgraph has every operation that is left. Null if there is none.
  const Graph* question() const { return cut_ ? &*cut_ : whole_; }

  /// An error, or the wrong number of answers, means that nothing is supported.
  SupportTable MapBack(Result<std::vector<Support>> answers) &&;

 private:
  const Graph* whole_ = nullptr;
  std::optional<Graph> cut_;
  SupportTable table_;  // `supported` marks the operations in the question.
};

/// Asks `device` about the slice of `graph` that it can understand. A graph that cannot be sliced
/// is an error if `strict`, and otherwise unsupported.
Result<SupportTable> AskSupport(const Graph& graph, Device& device, const DeviceInfo& info,
                                Slice::Scope scope, bool strict = false);

/// A table like that of a Slice, in which nothing is supported.
SupportTable NothingSupported(const Graph& graph, Slice::Scope scope, std::string_view reason);

/// Whether an IF or WHILE passes a tensor whose size is not known.
bool HasUnknownSizes(const Graph& graph, const Subgraph& subgraph, const Operation& operation);

/// Whether a device may be told that float32 is relaxed.
inline bool KnowsRelaxed(const DeviceInfo& device) {
  return device.feature_level >= FeatureLevel::k2;
}

}  // namespace nnd::daemon
