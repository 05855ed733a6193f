// The Runtime service of nnd/v1/runtime.proto.
#pragma once

#include "core/ipc/messages/runtime.h"
#include "core/ipc/server/endpoint.h"
#include "daemon/execute/compilation.h"
#include "daemon/services/context.h"

namespace nnd::daemon {

void AddRuntimeService(ipc::Endpoint& endpoint, ServiceContext& context);

/// Checks a client's graph and options against the rules and the limits, and gives the devices as
/// that session sees them.
Result<CompileRequest> AdmitCompilation(ServiceContext& context, const ipc::Session& session,
                                        const ipc::WireCompileRequest& request);

}  // namespace nnd::daemon
