// The Admin service of nnd/v1/admin.proto.
#pragma once

#include "daemon/services/context.h"
#include "proto/server/endpoint.h"

namespace nnd {

void AddAdminService(Endpoint& endpoint, ServiceContext& context);

}  // namespace nnd
