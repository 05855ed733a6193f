#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/memory/buffer.h"
#include "core/ops/op_table.h"
#include "cpu_backend/shapes/supervision.h"

namespace nnd {

/// Whether the operation's result has the bytes of its input 0.
bool OnlyChangesShape(OpType type);

/// Computes operations ahead of time with the reference kernels. The time and memory that one
/// folder spends are bounded by a constant plus a multiple of the size of the graph's constants.
class ConstantFolder {
 public:
  /// `graph` is borrowed.
  ConstantFolder(const Graph& graph, const std::shared_ptr<MemoryAccount>& account,
                 Supervision supervision);

  /// Returns the value of each output of `operation`, and completes the shapes in `op`; or nothing,
  /// if a value that it needs is unknown or the work is past the limits. Fails if the kernel
  /// refuses the values. `values` has the bytes of each input of `op`.
  ///
  /// Requires: InferShapes passed for `op`.
  Result<std::vector<Bytes>> Fold(const Subgraph& subgraph, const Operation& operation,
                                  const OpContext& op, std::span<const Bytes> values);

 private:
  bool Afford(const OpContext& op);

  const Graph& graph_;
  std::shared_ptr<MemoryAccount> account_;
  Request request_;
  double work_left_ = 0;
};

}  // namespace nnd
