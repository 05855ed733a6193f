// Runs a graph for whatever shapes its inputs have.
//
//   CompiledGraph -< Variant -< Program      one for each recent set of shapes
//                       |
//                       +- the sequels: operations that run alone, then another CompiledGraph
//
// The first variant serves only the first shapes, and so can fold all that follows from them. Later
// ones leave dimensions open. One more is made only when the assumptions of none hold.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "cpu_backend/reference/interpreter.h"
#include "cpu_backend/tuned/compiler.h"
#include "cpu_backend/tuned/runtime/arena_pool.h"

namespace nnd::tuned {

/// What all the graphs of one model share.
struct ModelContext {
  Target target;  ///< With no supervision.
  std::shared_ptr<ArenaPool> arenas;
  std::atomic<size_t> variants = 0;
};

/// Thread-safe.
class CompiledGraph {
 public:
  /// How a graph relates to the model.
  struct Position {
    /// For each operation, the one that profiles and errors name. Empty for its own index.
    std::vector<uint32_t> origins;
    /// How many graphs have to run before its shapes are known.
    int depth = 0;
    /// Whether those shapes are known to vary.
    bool varies = false;
  };

  /// `context` is borrowed.
  CompiledGraph(std::shared_ptr<const Graph> graph, ModelContext& context, Position position);
  ~CompiledGraph();

  const Graph& graph() const { return *graph_; }

  /// Compiles for the declared shapes, which must be known. Null unless one program does it all.
  Result<std::shared_ptr<const Program>> CompileDeclared(Supervision supervision) const;

  /// For inputs of open shapes: packs the weights that made-up ones need, and keeps those until the
  /// first run. Fails only if it is interrupted.
  Status PackAhead(Supervision supervision) const;

  /// The program for these inputs, or null unless one does it all. One that was used lately is
  /// found without allocating.
  Result<std::shared_ptr<const Program>> ChooseWhole(const Request& request) const;

  /// Values with no storage are in the client's memory, and results may be left in `destinations`.
  /// Those are either none, or one for each output that overlaps nothing else; null stands for no
  /// memory. If one is too small, the results may be only shapes.
  Result<std::vector<Value>> Run(std::vector<Value> inputs,
                                 std::span<const Argument* const> destinations, Team& team,
                                 ExecutionObserver* observer) const;

 private:
  struct Variant;
  struct Bound;
  struct Choice {
    std::shared_ptr<Variant> variant;
    std::shared_ptr<const Bound> bound;
  };

  Result<Choice> Choose(std::span<const Tensor> inputs, Supervision supervision) const;
  /// These have no variant if none fits.
  Choice FindLocked(std::span<const Tensor> inputs) const;
  Result<Choice> Rebind(std::span<const Tensor> inputs, const Target& target) const;
  Result<Choice> MakeVariant(std::span<const Tensor> inputs, bool varies,
                             const Target& target) const;
  Result<Choice> AddVariant(std::span<const Tensor> inputs, const Target& target) const;
  Status RunProgram(const Choice& choice, std::span<const Argument* const> destinations, Team& team,
                    ExecutionObserver* observer, std::vector<Value>& values) const;

  const std::shared_ptr<const Graph> graph_;
  ModelContext& context_;
  const Position position_;
  /// Also guards the programs of the variants. It is never held while compiling.
  mutable std::mutex mutex_;
  /// Oldest first, so that a shape keeps the one that it had, and so its rounding.
  mutable std::vector<std::shared_ptr<Variant>> variants_;
  mutable uint64_t uses_ = 0;
  mutable std::shared_ptr<const Bound> packed_ahead_;
  // Kept for their capacity.
  mutable std::vector<Tensor> sought_inputs_;
  mutable Formulas::Signature sought_signature_;
};

}  // namespace nnd::tuned
