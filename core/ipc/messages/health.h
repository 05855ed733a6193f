// gRPC's standard health check, grpc/health/v1/health.proto.
#pragma once

#include "core/ipc/codec.h"

namespace nnd::ipc {

struct HealthCheckRequest {
  std::string service;
};
NND_MESSAGE(HealthCheckRequest) { field(1, "service", m.service); }

enum class ServingStatus : int32_t { kUnknown = 0, kServing = 1, kNotServing = 2 };

struct HealthCheckResponse {
  ServingStatus status = ServingStatus::kUnknown;
};
NND_MESSAGE(HealthCheckResponse) { field(1, "status", m.status); }

inline constexpr Method<HealthCheckRequest, HealthCheckResponse> kCheckHealth{
    "/grpc.health.v1.Health/Check"};

}  // namespace nnd::ipc
