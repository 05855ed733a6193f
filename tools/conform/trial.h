// Runs a graph through the daemon, in each of the ways that a client can.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "nnd/nnd.h"
#include "tools/random_graph/graph_case.h"

namespace nnd::conform {

using Values = std::vector<TensorValue>;

Result<Compilation> Compile(const Graph& graph, const CompileOptions& options);
Result<Compilation> CompileForReference(const Graph& graph);

/// Computes with arguments in private memory, and grows the outputs until they fit.
Result<Values> Compute(const Compilation& compilation, const Values& inputs);

/// Compiles and computes.
Result<Values> Evaluate(const GraphCase& graph_case, const CompileOptions& options);
Result<Values> EvaluateOnReference(const GraphCase& graph_case);

/// The arguments of a graph with known shapes, in one shared Memory with guard bytes between them.
class SharedArguments {
 public:
  /// Fills the memory with a pattern, and binds `execution` to it.
  static Result<SharedArguments> Bind(const Graph& graph, Execution& execution);

  void Write(const Values& inputs);
  /// Fails if any byte but those of the outputs has changed since Write.
  Result<Values> Read() const;

 private:
  struct Place {
    uint64_t offset;
    uint64_t size_bytes;
    Shape shape;
  };
  explicit SharedArguments(Memory memory) : memory_(std::move(memory)) {}

  Memory memory_;
  std::vector<Place> inputs_;
  std::vector<Place> outputs_;
  std::vector<std::byte> written_;  // The memory as Write left it.
};

/// A way to execute a compilation of a graph with known shapes.
struct Mode {
  std::string_view name;
  Result<Values> (*run)(const Compilation& compilation, const Values& inputs);
};
std::span<const Mode> AllModes();

}  // namespace nnd::conform
