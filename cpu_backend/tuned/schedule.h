// A network after its passes: all that is decided once, for every shape that it serves.
#pragma once

#include <memory>
#include <vector>

#include "cpu_backend/tuned/ir/network.h"
#include "cpu_backend/tuned/options.h"

namespace nnd::tuned {

/// The order of the kernels, and which tensors lie within others. Immutable.
class Schedule {
 public:
  /// `labels` has an entry for each Node::origin. `sample_ns` is a rough time for the sample, on
  /// one thread.
  Schedule(Network network, std::span<const Label> labels, double sample_ns, const Target& target);

  /// A program that Bind has made before.
  struct Earlier {
    const Program& program;
    const Valuation& valuation;
  };
  /// Makes the kernels whose sizes differ from those of `earlier`, which may be null, and gives
  /// each tensor its offset. The first call packs the weights.
  Result<Program> Bind(const Valuation& valuation, const Target& target,
                       const Earlier* earlier = nullptr) const;

 private:
  /// A tensor lies at `offset` within its holder. One that holds itself has a `base`.
  struct Location {
    TensorId holder = 0;
    Size offset = 0;
    uint32_t base = Place::kArena;
  };
  /// The kernels during which a tensor of the arena is needed.
  struct Extent {
    Size size_bytes;
    uint32_t first = 0;
    uint32_t last = 0;
  };
  /// Of one input or output of a node.
  struct Use {
    uint32_t base = Place::kArena;
    Size offset;
    /// Into `extents_` or, for Place::kAbsolute, into the tensors.
    uint32_t holder = 0;
  };

  static Location Find(std::vector<Location>& locations, TensorId tensor);
  void MakeViews(Node& node, std::vector<Location>& locations) const;
  void ListUses(std::vector<Location>& locations);
  void ListOpenSizes();
  void DropUnusedTensors();

  void FindOverwritable(Program& program) const;
  int ThreadsFor(const Valuation& valuation, const Target& target) const;
  /// `threads` are those of this program, which its callees do not share.
  Result<std::shared_ptr<const PreparedKernel>> BindKernel(size_t index, const Valuation& valuation,
                                                           const Target& target, int threads) const;

  Network network_;
  std::shared_ptr<const std::vector<Label>> labels_;  // For each node.
  double sample_ns_;
  std::vector<Extent> extents_;
  std::vector<Use> uses_;
  std::vector<uint32_t> first_uses_;  // For each node.
  /// All that each node's kernel depends on.
  std::vector<std::vector<Size>> open_sizes_;
};

}  // namespace nnd::tuned
