#pragma once

#include <memory>
#include <string>

#include "core/ipc/server/endpoint.h"
#include "daemon/services/context.h"

namespace nnd::daemon {

/// Serves Prometheus metrics at http://`address`/metrics until the result is destroyed. They are
/// read from the daemon's own totals at each scrape, so executions do nothing more for them. They
/// name devices, but no user or process.
Result<std::shared_ptr<void>> ServeMetrics(const std::string& address,
                                           const ServiceContext& context,
                                           const ipc::Endpoint& endpoint);

}  // namespace nnd::daemon
