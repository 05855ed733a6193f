// The ways to run what a program leaves undone.
#pragma once

#include <memory>

#include "cpu_backend/tuned/compiled_graph.h"

namespace nnd::tuned {

/// Thread-safe.
class SequelRunner {
 public:
  virtual ~SequelRunner() = default;

  /// Sequel::inputs.
  std::span<const uint32_t> inputs() const { return inputs_; }
  size_t output_count() const { return output_count_; }
  /// As CompiledGraph::Run.
  virtual Result<std::vector<Value>> Run(std::vector<Value> inputs,
                                         std::span<const Argument* const> destinations, Team& team,
                                         ExecutionObserver* observer) const = 0;

 protected:
  explicit SequelRunner(const Sequel& sequel)
      : inputs_(sequel.inputs), output_count_(sequel.graph.main().outputs.size()) {}

 private:
  std::vector<uint32_t> inputs_;
  size_t output_count_;
};

/// For Segment::alone and Segment::later. `depth` and `varies` are as in CompiledGraph::Position.
std::unique_ptr<SequelRunner> RunAlone(Sequel sequel, ModelContext& context, int depth);
std::unique_ptr<SequelRunner> RunLater(Sequel sequel, ModelContext& context, int depth,
                                       bool varies);

/// For a WHILE whose shapes change from turn to turn.
std::unique_ptr<SequelRunner> RunLoop(Sequel sequel, ModelContext& context, int depth);

}  // namespace nnd::tuned
