// The diagnostics of nnd/v1/admin.proto, which documents them.
#pragma once

#include "core/base/trace.h"
#include "core/ipc/messages/plan.h"
#include "core/ipc/messages/session.h"

namespace nnd::ipc {

inline constexpr uint32_t kMaxTraceMs = 60'000;

struct WireSetting {
  std::string key;
  std::string value;
};
NND_MESSAGE(WireSetting) {
  field(1, "key", m.key);
  field(2, "value", m.value);
}

struct DaemonStatus {
  std::string version;
  uint32_t pid = 0;
  uint32_t uid = 0;
  std::string runtime_dir;
  uint64_t uptime_ms = 0;
  std::string log_level;
  std::vector<WireSetting> settings;
  bool caller_is_administrator = false;
  std::string cache_error;
};
NND_MESSAGE(DaemonStatus) {
  field(1, "version", m.version);
  field(2, "pid", m.pid);
  field(3, "uid", m.uid);
  field(4, "runtime_dir", m.runtime_dir);
  field(5, "uptime_ms", m.uptime_ms);
  field(6, "log_level", m.log_level);
  field(7, "settings", m.settings);
  field(8, "caller_is_administrator", m.caller_is_administrator);
  field(9, "cache_error", m.cache_error);
}

struct DeviceUsage {
  std::string device;
  uint64_t executions = 0;
  uint64_t failures = 0;
  uint64_t queued_ns = 0;
  uint64_t running_ns = 0;
};
NND_MESSAGE(DeviceUsage) {
  field(1, "device", m.device);
  field(2, "executions", m.executions);
  field(3, "failures", m.failures);
  field(4, "queued_ns", m.queued_ns);
  field(5, "running_ns", m.running_ns);
}

struct SessionStatus {
  uint64_t id = 0;
  uint32_t uid = 0;
  uint32_t pid = 0;
  uint64_t memory_bytes = 0;
  uint64_t descriptors = 0;
  uint64_t compilations = 0;
  std::vector<DeviceUsage> usage;
};
NND_MESSAGE(SessionStatus) {
  field(1, "id", m.id);
  field(2, "uid", m.uid);
  field(3, "pid", m.pid);
  field(4, "memory_bytes", m.memory_bytes);
  field(5, "descriptors", m.descriptors);
  field(6, "compilations", m.compilations);
  field(7, "usage", m.usage);
}

struct SessionList {
  std::vector<SessionStatus> sessions;
};
NND_MESSAGE(SessionList) { field(1, "sessions", m.sessions); }

struct CompilationFilter {
  uint64_t session = 0;
};
NND_MESSAGE(CompilationFilter) { field(1, "session", m.session); }

struct CompilationStatus {
  uint64_t session = 0;
  uint64_t id = 0;
  uint64_t operations = 0;
  std::vector<PlanReport> plans;
};
NND_MESSAGE(CompilationStatus) {
  field(1, "session", m.session);
  field(2, "id", m.id);
  field(3, "operations", m.operations);
  field(4, "plans", m.plans);
}

struct CompilationList {
  std::vector<CompilationStatus> compilations;
};
NND_MESSAGE(CompilationList) { field(1, "compilations", m.compilations); }

struct WireEvent {
  uint64_t unix_ms = 0;
  std::string kind;
  uint32_t uid = 0;
  uint32_t pid = 0;
  std::string subject;
  Code code = Code::kOk;
  std::string message;
};
NND_MESSAGE(WireEvent) {
  field(1, "unix_ms", m.unix_ms);
  field(2, "kind", m.kind);
  field(3, "uid", m.uid);
  field(4, "pid", m.pid);
  field(5, "subject", m.subject);
  field(6, "code", m.code);
  field(7, "message", m.message);
}

struct EventList {
  std::vector<WireEvent> events;
};
NND_MESSAGE(EventList) { field(1, "events", m.events); }

struct LogLevelRequest {
  std::string level;
};
NND_MESSAGE(LogLevelRequest) { field(1, "level", m.level); }

struct TraceRequest {
  uint32_t duration_ms = 0;
};
NND_MESSAGE(TraceRequest) { field(1, "duration_ms", m.duration_ms); }

NND_MESSAGE(TraceEvent) {
  field(1, "category", m.category);
  field(2, "name", m.name);
  field(3, "start_ns", m.start_ns);
  field(4, "end_ns", m.end_ns);
  field(5, "thread", m.thread);
  field(6, "pid", m.pid);
  field(7, "uid", m.uid);
}

struct TraceReply {
  std::vector<TraceEvent> spans;
  bool full = false;
};
NND_MESSAGE(TraceReply) {
  field(1, "spans", m.spans);
  field(2, "full", m.full);
}

inline constexpr Method<Empty, DaemonStatus> kGetStatus{"/nnd.v1.Admin/GetStatus"};
inline constexpr Method<Empty, SessionList> kListSessions{"/nnd.v1.Admin/ListSessions"};
inline constexpr Method<CompilationFilter, CompilationList> kListCompilations{
    "/nnd.v1.Admin/ListCompilations"};
inline constexpr Method<Empty, EventList> kListEvents{"/nnd.v1.Admin/ListEvents"};
inline constexpr Method<LogLevelRequest, Empty> kSetLogLevel{"/nnd.v1.Admin/SetLogLevel"};
inline constexpr Method<TraceRequest, TraceReply> kTrace{"/nnd.v1.Admin/Trace"};

}  // namespace nnd::ipc
