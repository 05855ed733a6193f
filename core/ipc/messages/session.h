// The messages of nnd/v1/session.proto, which documents them.
#pragma once

#include "core/ipc/messages/device.h"

namespace nnd::ipc {

inline constexpr uint32_t kMinProtocolVersion = 1;
inline constexpr uint32_t kMaxProtocolVersion = 1;
inline constexpr size_t kMaxPacketBytes = 4096;
inline constexpr size_t kMaxErrorBytes = 4000;
inline constexpr std::string_view kTokenMetadata = "nnd-session";
inline constexpr std::string_view kCodeTrailer = "nnd-code";

struct Empty {};
NND_MESSAGE(Empty) {}

struct Hello {
  uint32_t min_version = 0;
  uint32_t max_version = 0;
};
NND_MESSAGE(Hello) {
  field(1, "min_version", m.min_version);
  field(2, "max_version", m.max_version);
}

struct AddPool {
  uint64_t offset = 0;
  uint64_t size_bytes = 0;
  bool writable = false;
  bool staging = false;
};
NND_MESSAGE(AddPool) {
  field(1, "offset", m.offset);
  field(2, "size_bytes", m.size_bytes);
  field(3, "writable", m.writable);
  field(4, "staging", m.staging);
}

struct AddMailbox {
  uint64_t size_bytes = 0;
};
NND_MESSAGE(AddMailbox) { field(1, "size_bytes", m.size_bytes); }

struct SessionRequest {
  uint64_t id = 0;
  std::optional<Hello> hello;
  std::optional<AddPool> add_pool;
  std::optional<AddMailbox> add_mailbox;
  std::optional<Empty> add_descriptor;
  std::vector<uint64_t> release;
  uint64_t untie = 0;
};
NND_MESSAGE(SessionRequest) {
  field(1, "id", m.id);
  field(2, "hello", m.hello);
  field(3, "add_pool", m.add_pool);
  field(4, "add_mailbox", m.add_mailbox);
  field(5, "add_descriptor", m.add_descriptor);
  field(6, "release", m.release);
  field(7, "untie", m.untie);
}

struct SessionReply {
  uint64_t id = 0;
  Code code = Code::kOk;
  std::string message;
  uint32_t version = 0;
  std::string token;
};
NND_MESSAGE(SessionReply) {
  field(1, "id", m.id);
  field(2, "code", m.code);
  field(3, "message", m.message);
  field(4, "version", m.version);
  field(5, "token", m.token);
}

struct WireArgument {
  uint64_t pool = 0;
  uint64_t offset = 0;
  uint64_t size_bytes = 0;
  uint64_t buffer = 0;
  Shape shape;
};
NND_MESSAGE(WireArgument) {
  field(1, "pool", m.pool);
  field(2, "offset", m.offset);
  field(3, "size_bytes", m.size_bytes);
  field(4, "buffer", m.buffer);
  field(5, "shape", m.shape);
}

struct ExecuteRequest {
  uint64_t model = 0;
  std::vector<WireArgument> inputs;
  std::vector<WireArgument> outputs;
  Deadline deadline;
  uint64_t loop_timeout_ns = 0;
  bool measure_timing = false;
  std::vector<Attribute> attributes;
  std::vector<uint64_t> wait_fences;
  uint64_t timeout_after_fences_ns = 0;
  bool decline_busy_dma_bufs = false;
};
NND_MESSAGE(ExecuteRequest) {
  field(1, "model", m.model);
  field(2, "inputs", m.inputs);
  field(3, "outputs", m.outputs);
  field(4, "deadline_ns", m.deadline);
  field(5, "loop_timeout_ns", m.loop_timeout_ns);
  field(6, "measure_timing", m.measure_timing);
  field(7, "attributes", m.attributes);
  field(8, "wait_fences", m.wait_fences);
  field(9, "timeout_after_fences_ns", m.timeout_after_fences_ns);
  field(10, "decline_busy_dma_bufs", m.decline_busy_dma_bufs);
}

NND_MESSAGE(OutputShape) {
  field(1, "shape", m.shape);
  field(2, "sufficient", m.sufficient);
}

NND_MESSAGE(Timing) {
  field(1, "hardware_ns", m.hardware_ns);
  field(2, "driver_ns", m.driver_ns);
  field(3, "fenced_hardware_ns", m.fenced_hardware_ns);
  field(4, "fenced_driver_ns", m.fenced_driver_ns);
}

struct ExecuteReply {
  Code code = Code::kOk;
  std::string message;
  std::vector<OutputShape> output_shapes;
  std::optional<Timing> timing;
  bool outputs_abandoned = false;
};
NND_MESSAGE(ExecuteReply) {
  field(1, "code", m.code);
  field(2, "message", m.message);
  field(3, "output_shapes", m.output_shapes);
  field(4, "timing", m.timing);
  field(5, "outputs_abandoned", m.outputs_abandoned);
}

struct WireBufferRole {
  uint64_t model = 0;
  bool is_input = true;
  uint32_t index = 0;
  float frequency = 1;
};
NND_MESSAGE(WireBufferRole) {
  field(1, "model", m.model);
  field(2, "is_input", m.is_input);
  field(3, "index", m.index);
  field(4, "frequency", m.frequency);
}

struct AllocateRequest {
  Shape shape;
  std::vector<WireBufferRole> roles;
};
NND_MESSAGE(AllocateRequest) {
  field(1, "shape", m.shape);
  field(2, "roles", m.roles);
}

struct AllocateReply {
  uint64_t buffer = 0;
};
NND_MESSAGE(AllocateReply) { field(1, "buffer", m.buffer); }

struct CopyRequest {
  uint64_t buffer = 0;
  uint64_t pool = 0;
  bool to_buffer = false;
  Shape shape;
};
NND_MESSAGE(CopyRequest) {
  field(1, "buffer", m.buffer);
  field(2, "pool", m.pool);
  field(3, "to_buffer", m.to_buffer);
  field(4, "shape", m.shape);
}

inline constexpr Method<ExecuteRequest, ExecuteReply> kExecute{"/nnd.v1.Session/Execute"};
inline constexpr Method<AllocateRequest, AllocateReply> kAllocate{"/nnd.v1.Session/Allocate"};
inline constexpr Method<CopyRequest, Empty> kCopy{"/nnd.v1.Session/Copy"};

}  // namespace nnd::ipc
