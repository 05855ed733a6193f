// The messages of nnd/v1/driver.proto, which documents them.
#pragma once

#include "core/ipc/messages/runtime.h"

namespace nnd::ipc {

struct ReadyRequest {
  Deadline deadline;
};
NND_MESSAGE(ReadyRequest) { field(1, "deadline_ns", m.deadline); }

struct WireCacheFiles {
  std::string token;
  std::vector<uint64_t> model;
  std::vector<uint64_t> data;
};
NND_MESSAGE(WireCacheFiles) {
  field(1, "token", m.token);
  field(2, "model", m.model);
  field(3, "data", m.data);
}

struct PrepareRequest {
  Graph graph;
  PrepareOptions options;
  std::optional<WireCacheFiles> cache;
};
NND_MESSAGE(PrepareRequest) {
  field(1, "graph", m.graph);
  field(2, "options", m.options);
  field(3, "cache", m.cache);
}

struct PrepareReply {
  uint64_t model = 0;
};
NND_MESSAGE(PrepareReply) { field(1, "model", m.model); }

inline constexpr Method<Empty, DeviceInfo> kDescribe{"/nnd.v1.Driver/Describe"};
inline constexpr Method<ReadyRequest, Empty> kWaitUntilReady{"/nnd.v1.Driver/WaitUntilReady"};
inline constexpr Method<SupportRequest, SupportReply> kDriverSupport{
    "/nnd.v1.Driver/GetSupportedOperations"};
inline constexpr Method<PrepareRequest, PrepareReply> kPrepare{"/nnd.v1.Driver/Prepare"};
inline constexpr Method<PrepareRequest, PrepareReply> kPrepareFromCache{
    "/nnd.v1.Driver/PrepareFromCache"};

}  // namespace nnd::ipc
