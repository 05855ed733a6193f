#include "client_lib/runner/plan_reports.h"

#include "client_lib/runtime/session.h"
#include "core/ipc/caller/connection.h"
#include "core/ipc/messages/plan.h"

namespace nnd {

Result<ipc::PlanReport> FetchPlan(const LoadedModel& model, std::vector<Shape> input_shapes,
                                  bool rehearse) {
  const Subgraph& main = model.compilation().model().graph().main();
  while (input_shapes.size() < main.inputs.size()) {
    input_shapes.push_back(main.input(input_shapes.size()).shape);
  }
  NND_ASSIGN(const RemoteCompilation remote, Locate(model.compilation()));
  return remote.connection->Call(ipc::kExplain, {remote.id, std::move(input_shapes), rehearse});
}

Result<ipc::PlanReport> ProfileRuns(const LoadedModel& model, const std::function<Status()>& run) {
  NND_ASSIGN(const RemoteCompilation remote, Locate(model.compilation()));
  NND_TRY(remote.connection->Call(ipc::kStartProfile, {remote.id}).status());
  const Status status = run();
  Result<ipc::PlanReport> report = remote.connection->Call(ipc::kStopProfile, {remote.id});
  return status.ok() ? std::move(report) : status;
}

}  // namespace nnd
