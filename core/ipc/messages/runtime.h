// The messages of nnd/v1/runtime.proto, which documents them.
#pragma once

#include "core/ipc/messages/graph.h"
#include "core/ipc/messages/session.h"
#include "nnd/device.h"

namespace nnd::ipc {

struct SupportRequest {
  Graph graph;
  std::vector<std::string> devices;
};
NND_MESSAGE(SupportRequest) {
  field(1, "graph", m.graph);
  field(2, "devices", m.devices);
}

struct SupportReply {
  std::vector<Support> operations;
};
NND_MESSAGE(SupportReply) { field(1, "operations", m.operations); }

struct WireCompileRequest {
  Graph graph;
  std::vector<std::string> devices;
  PrepareOptions options;
  uint64_t cache_directory = 0;
  std::string cache_token;
};
NND_MESSAGE(WireCompileRequest) {
  field(1, "graph", m.graph);
  field(2, "devices", m.devices);
  field(3, "options", m.options);
  field(4, "cache_directory", m.cache_directory);
  field(5, "cache_token", m.cache_token);
}

NND_MESSAGE(MemoryPreference) {
  field(1, "alignment_bytes", m.alignment_bytes);
  field(2, "padding_bytes", m.padding_bytes);
}

struct CompileReply {
  uint64_t model = 0;
  std::vector<MemoryPreference> inputs;
  std::vector<MemoryPreference> outputs;
};
NND_MESSAGE(CompileReply) {
  field(1, "model", m.model);
  field(2, "inputs", m.inputs);
  field(3, "outputs", m.outputs);
}

struct WaitRequest {
  std::string device;
};
NND_MESSAGE(WaitRequest) { field(1, "device", m.device); }

inline constexpr Method<SupportRequest, SupportReply> kGetSupportedOperations{
    "/nnd.v1.Runtime/GetSupportedOperations"};
inline constexpr Method<WireCompileRequest, CompileReply> kCompile{"/nnd.v1.Runtime/Compile"};
inline constexpr Method<WaitRequest, Empty> kWaitForDevice{"/nnd.v1.Runtime/WaitForDevice"};

}  // namespace nnd::ipc
