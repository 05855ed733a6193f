// Decides which device runs which operation. Everything here is a pure function of its arguments.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/placement/policy.h"
#include "daemon/placement/slice.h"
#include "daemon/placement/speed.h"
#include "daemon/placement/steps.h"

namespace nnd::daemon {

/// A device that may be given operations. Of two that tie, the earlier wins.
struct Candidate {
  DeviceInfo info;
  /// Whether it is one of the daemon's own devices.
  bool is_cpu = false;
  /// For all subgraphs. That of the main one is enough if this is the only candidate.
  SupportTable support;
  DeviceSpeed speed;
  /// Why `speed` is only a guess that keeps work away. Empty if it is not.
  std::string untimed;
};

struct Partition {
  /// For each subgraph, its steps in running order. Only those of the main subgraph, and of the
  /// subgraphs that its interpreted steps lead to, have a meaning.
  std::vector<std::vector<Step>> steps;
};

/// The two subgraphs of an IF or a WHILE.
std::array<uint32_t, 2> Referenced(const Subgraph& subgraph, const Operation& operation);

/// The main subgraph, then those that interpreted steps lead to.
std::vector<uint32_t> SubgraphsInUse(const Graph& graph, const Partition& partition);

/// The rule that decides: low power goes by the declared figures, whatever the setting.
inline Placement EffectivePlacement(Placement placement, Preference preference) {
  return preference == Preference::kLowPower ? Placement::kDeclared : placement;
}

/// Fails with kBadData, naming the operation, if no candidate supports one. Errors call the
/// operations of the main subgraph by their `origins`, if there are any.
Result<Partition> PartitionGraph(const Graph& graph, std::span<const Candidate> candidates,
                                 Placement placement, Preference preference,
                                 std::span<const uint32_t> origins = {});

/// Gives the candidate at `favourite` all that it supports, and the rest to the earliest that can
/// run it. Requires that PartitionGraph succeeds.
Partition PartitionFavouring(const Graph& graph, std::span<const Candidate> candidates,
                             size_t favourite);

/// Whether some operation could go to the candidate at `index` or to another, so that its speed
/// matters.
bool IsContested(std::span<const Candidate> candidates, size_t index);

/// Predicts times from the candidates' speeds. It takes a loop to run ten times, and each branch of
/// an IF half of the time. All arguments are borrowed.
class Predictor {
 public:
  /// `partition` needs the steps of a subgraph only once an interpreted operation refers to it.
  Predictor(const Graph& graph, std::span<const Candidate> candidates, const Partition& partition);

  double OperationNs(uint32_t subgraph, uint32_t operation, Assignee assignee);
  /// For each byte that enters or leaves a step on a device.
  double ByteNs(uint32_t subgraph, Assignee assignee) const;
  double StepNs(uint32_t subgraph, const Step& step);
  /// Of the whole subgraph, in its steps.
  double PartitionedNs(uint32_t subgraph);

 private:
  double WholeNs(uint32_t subgraph, Assignee assignee);

  const Graph& graph_;
  std::span<const Candidate> candidates_;
  const Partition& partition_;
  std::vector<std::vector<Work>> work_;
  std::vector<bool> channels_first_;
  std::vector<std::optional<double>> whole_ns_;  // For each subgraph, for each assignee.
};

}  // namespace nnd::daemon
