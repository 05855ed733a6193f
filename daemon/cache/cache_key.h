#pragma once

#include "nnd/device.h"

namespace nnd::daemon {

/// Identifies the compilation of `graph` on one device for one user. `client_token` may be null.
///
/// Constants count even when there is a token: two steps of one model can differ in nothing else.
CacheToken CacheKey(const DeviceInfo& device, const Graph& graph, const PrepareOptions& options,
                    const CacheToken* client_token);

}  // namespace nnd::daemon
