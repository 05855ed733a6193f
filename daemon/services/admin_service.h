// The Admin service of nnd/v1/admin.proto.
#pragma once

#include "core/ipc/server/endpoint.h"
#include "daemon/services/context.h"

namespace nnd::daemon {

void AddAdminService(ipc::Endpoint& endpoint, ServiceContext& context);

/// Fails, with the reason, unless a file can be written to each of the cache's folders.
Status CheckCache(const Config& config);

}  // namespace nnd::daemon
