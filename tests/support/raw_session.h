// Calls that the client library would never make, on a session of the test's own.
#pragma once

#include "core/ipc/caller/connection.h"
#include "core/ipc/messages/diagnostics.h"
#include "core/ipc/messages/runtime.h"
#include "nnd/graph_builder.h"
#include "nnd/op_type.h"
#include "tests/support/expect.h"
#include "tests/support/processes.h"

namespace nnd {

inline Deadline Soon() { return Deadline::After(60'000'000'000); }

inline Result<std::shared_ptr<ipc::Connection>> OpenSession(const TestDaemon& daemon) {
  return ipc::Connection::Open(daemon.base(), Soon());
}

/// Doubles `elements` floats, `operations` times.
inline Graph Doubling(int operations = 1, int64_t elements = 4) {
  GraphBuilder graph;
  uint32_t x = graph.Input(OperandType::kTensorFloat32, {elements});
  const uint32_t no_activation = graph.Int32(0);
  for (int i = 0; i < operations; ++i) {
    x = graph.Apply(OpType::kAdd, {x, x, no_activation}, {elements});
  }
  graph.MarkOutput(x);
  return graph.Build();
}

/// Zeros but for the last byte, in a frozen pool of their own.
inline Bytes FrozenZeros(size_t size_bytes, std::byte last = {}) {
  std::vector<std::byte> bytes(size_bytes);
  bytes.back() = last;
  Bytes value = Bytes::Copy(bytes);
  EXPECT_OK(Pool::Freeze(std::array{&value}));
  return value;
}

/// Returns the model's id.
inline Result<uint64_t> CompileOn(ipc::Connection& session, Graph graph = Doubling()) {
  NND_ASSIGN(const ipc::CompileReply reply,
             session.Call(ipc::kCompile, {std::move(graph)}, Soon()));
  return reply.model;
}

/// Runs a Doubling of four floats by gRPC, from the start of a pool to its byte 64.
inline Status ExecuteOn(ipc::Connection& session, uint64_t model, uint64_t pool) {
  const ipc::ExecuteRequest request{
      .model = model,
      .inputs = {{.pool = pool, .size_bytes = 16, .shape = {4}}},
      .outputs = {{.pool = pool, .offset = 64, .size_bytes = 16, .shape = {4}}}};
  NND_ASSIGN(const ipc::ExecuteReply reply, session.Call(ipc::kExecute, request, Soon()));
  return reply.code == Code::kOk ? Status() : Status(reply.code, reply.message);
}

/// Whether a new session gets the right answer.
inline bool Serves(const TestDaemon& daemon) {
  const auto work = [&]() -> Result<float> {
    NND_ASSIGN(const auto session, OpenSession(daemon));
    NND_ASSIGN(const uint64_t model, CompileOn(*session));
    NND_ASSIGN(const auto pool, Pool::Create("test", 4096));
    NND_ASSIGN(const uint64_t id, session->SharePool(*pool));
    auto* const floats = reinterpret_cast<float*>(pool->data());
    floats[0] = 21;
    NND_TRY(ExecuteOn(*session, model, id));
    return floats[16];
  };
  const Result<float> answer = work();
  return answer.ok() && *answer == 42;
}

}  // namespace nnd
