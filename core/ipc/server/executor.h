#pragma once

#include <memory>
#include <vector>

#include "core/ipc/messages/session.h"
#include "core/ipc/server/dma_buf_arguments.h"
#include "core/ipc/server/session.h"

namespace nnd::ipc {

/// Checks a session's ExecuteRequest and runs it. Both transports end here. One thread uses it;
/// once its vectors have grown, a successful run without dma-bufs allocates nothing.
class Executor {
 public:
  explicit Executor(const Session& session) : session_(session) {}

  /// Fills in all of `reply`, and returns the status that it holds. Either pointer may be null.
  Status Run(const ExecuteRequest& request, ExecuteReply& reply, ExecutionControl* control,
             ExecutionObserver* observer = nullptr);

  /// Lets go of what the last run used, which can take long if the session has released it.
  void Reset();

 private:
  Status Bind(const ExecuteRequest& request);
  Status BindArgument(const ExecuteRequest& request, bool is_input, size_t index,
                      Argument& argument);
  Status BindBuffer(const ExecuteRequest& request, bool is_input, size_t index, Argument& argument);
  Status BindPool(const WireArgument& wire, bool is_input, Argument& argument);
  Status BindDmaBuf(const Operand& operand, bool is_input, size_t index, Argument& argument);
  Status Execute(const ExecuteRequest& wire, ExecuteReply& reply, ExecutionControl* control,
                 ExecutionObserver* observer);
  Status ExecuteOnDmaBufs(const ExecuteRequest& wire, const Request& request, Outcome& outcome);
  /// Marks the outputs that cannot hold their tensors, and fails if there is one.
  Status CheckOutputSizes();
  uint64_t TensorBytes(const Operand& operand, const Shape& shape) const;

  const Session& session_;
  std::shared_ptr<ServedModel> model_;
  std::vector<Argument> inputs_;
  std::vector<Argument> outputs_;
  std::vector<OutputShape> output_shapes_;
  std::vector<int> fences_;
  DmaBufArguments dma_bufs_;
  std::vector<std::shared_ptr<const void>> held_;
  std::vector<std::pair<size_t, ServedBuffer*>> written_buffers_;  // By output.
  const ServedPool* last_pool_ = nullptr;
  uint64_t last_pool_id_ = 0;
};

}  // namespace nnd::ipc
