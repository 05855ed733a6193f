// The conformance suite: seeded random graphs of what a device says it supports.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "nnd/device.h"
#include "tools/random_graph/random_graph.h"

namespace nnd::conform {

struct Failure {
  std::string problem;
  /// The smallest graph that was found to fail, as text. Empty if there is none.
  std::string graph;
};

/// Cases are numbered. First comes one for each form of operation that the device supports, then
/// one for each promise, and then, without end, graphs of several operations. A case depends only
/// on its number, the seed and what the device supports.
class Suite {
 public:
  /// Finds out what the device supports. Fails if it cannot be used, or supports nothing.
  static Result<Suite> Create(const std::string& device, uint64_t seed);

  const DeviceInfo& device() const { return device_; }
  const std::vector<OpForm>& forms() const { return options_.forms; }
  /// How many cases come before the graphs of several operations.
  size_t fixed_cases() const;

  bool IsPromise(size_t number) const { return number >= forms().size() && number < fixed_cases(); }
  std::string Title(size_t number) const;
  /// None if the device passes. Looks for a smaller failure for up to `shrink_ns`.
  std::optional<Failure> Run(size_t number, uint64_t shrink_ns) const;

 private:
  Suite(DeviceInfo device, uint64_t seed);
  Status RunInEveryMode(const GraphCase& graph_case) const;
  RandomGraphOptions OptionsFor(size_t number) const;
  std::optional<Failure> CheckGraph(const GraphCase& graph_case, const RandomGraphOptions& options,
                                    uint64_t shrink_ns) const;

  DeviceInfo device_;
  uint64_t seed_;
  RandomGraphOptions options_;
};

}  // namespace nnd::conform
