#include "nnd/model.h"

#include "client_lib/runtime/dma_buf_registry.h"
#include "client_lib/runtime/session.h"
#include "core/base/errors.h"
#include "core/ipc/caller/connection.h"
#include "core/ipc/messages/runtime.h"
#include "core/memory/dma_buf_access.h"
#include "core/ops/validate.h"

namespace nnd {
namespace {

/// Calls `visit` with each constant that is not in a frozen pool.
template <typename Visit>
void ForEachLooseConstant(Graph& graph, Visit visit) {
  for (Subgraph& subgraph : graph.subgraphs) {
    for (Operand& operand : subgraph.operands) {
      for (Bytes* bytes : {&operand.value, &operand.extension_data}) {
        if (bytes->size() != 0 && bytes->pool() == nullptr) visit(*bytes);
      }
    }
  }
}

Status CopyConstants(Graph& graph) {
  const MappedDmaBufs dma_bufs;
  DmaBufAccess access;
  ForEachLooseConstant(graph, [&](const Bytes& bytes) {
    access.Add(dma_bufs.Holding(bytes.data()), Access::kRead);
  });
  NND_TRY(access.Begin());
  NND_TRY(FreezeConstants(graph));
  ForEachLooseConstant(graph, [](Bytes& bytes) { bytes = Bytes::Copy(bytes.view()); });
  return access.End();
}

}  // namespace

inline namespace api {

Result<Model> Model::Create(Graph graph) {
  // Copies come first: they are aligned, and cannot change once they have been checked.
  NND_TRY(CopyConstants(graph));
  NND_ASSIGN(const FeatureLevel level, ValidateGraph(graph));
  return Model(std::make_shared<const Graph>(std::move(graph)), level);
}

Result<std::vector<Support>> Model::GetSupportedOperations(
    std::span<const std::string> devices) const {
  std::shared_ptr<ipc::Connection> connection;
  const auto ask = [&]() -> Result<ipc::SupportReply> {
    NND_ASSIGN(connection, DaemonConnection());
    return connection->Call(ipc::kGetSupportedOperations,
                            {*graph_, {devices.begin(), devices.end()}});
  };
  Result<ipc::SupportReply> answer = ask();
  if (!answer.ok() && connection && connection->replaced()) answer = ask();
  NND_ASSIGN(ipc::SupportReply reply, std::move(answer));
  if (const size_t count = graph_->main().operations.size(); reply.operations.size() != count) {
    return OpFailed("the daemon answered for {} operations, expected {}", reply.operations.size(),
                    count);
  }
  return std::move(reply.operations);
}

}  // namespace api
}  // namespace nnd
