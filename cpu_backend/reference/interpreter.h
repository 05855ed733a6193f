// Runs a graph one operation at a time, inferring shapes as it goes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/graph/loop_timer.h"
#include "cpu_backend/reference/kernel.h"

namespace nnd {

/// A tensor that is never written again. Copies share its storage.
struct Value {
  Tensor tensor;
  std::shared_ptr<const Buffer> storage;  ///< Null if the bytes are borrowed.
};

/// The graph must be valid. Everything given to the constructor is borrowed.
class Interpreter {
 public:
  /// `request` supplies the deadline, loop timeout, control and observer; its arguments are unused.
  Interpreter(const Graph& graph, const KernelTable& kernels, const Request& request,
              std::shared_ptr<MemoryAccount> account)
      : graph_(graph),
        kernels_(kernels),
        request_(request),
        account_(std::move(account)),
        loops_(request) {}

  /// Runs `graph.subgraphs[index]`. Each temporary is freed after its last reader.
  Result<std::vector<Value>> RunSubgraph(uint32_t index, std::span<const Value> inputs);

  /// Runs one operation of `subgraph`, IF and WHILE included, given one value for each of its
  /// inputs. Nobody else may be able to write to them.
  Result<std::vector<Value>> RunOperation(const Subgraph& subgraph, const Operation& operation,
                                          std::span<const Value> inputs);

 private:
  Result<std::vector<Value>> RunIf(std::span<const Value> inputs);
  Result<std::vector<Value>> RunWhile(std::span<const Value> inputs, size_t output_count);

  const Graph& graph_;
  const KernelTable& kernels_;
  const Request& request_;
  std::shared_ptr<MemoryAccount> account_;
  LoopTimer loops_;
};

/// A private copy of an input, out of the client's reach.
Result<Value> CopyArgument(const Operand& operand, const Argument& argument,
                           const std::shared_ptr<MemoryAccount>& account);

/// Copies results to the request's outputs, unless they are there already or have no data, and
/// reports their shapes.
Status DeliverOutputs(std::span<const Value> results, const Request& request, Outcome& outcome);

}  // namespace nnd
