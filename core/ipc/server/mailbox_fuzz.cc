// Both ends of a mailbox, each against a peer that writes whatever it likes.
//
// The input's first byte chooses which parts of the peer's header are left in order, the next bytes
// are that header, and the rest is its message. A server must reply or refuse, and touch only the
// session's memory; a caller must accept only shapes that its request allows.
#include <cstdlib>
#include <cstring>

#include "core/ipc/caller/remote_execution.h"
#include "core/ipc/mailbox.h"
#include "core/ipc/server/executor.h"
#include "nnd/graph_builder.h"
#include "nnd/op_type.h"

namespace nnd::ipc {
namespace {

constexpr size_t kCapacityBytes = 8192;
constexpr size_t kSideBytes = offsetof(MailboxSide, wants_doorbell) + sizeof(uint32_t);
constexpr uint64_t kPoolBytes = 256;
enum ObjectId : uint64_t { kWritablePool = 1, kReadOnlyPool, kModel };

void Require(bool condition) {
  if (!condition) std::abort();
}

/// Checks what a device may rely on, and gives its output the shape of its input.
class Echo final : public PreparedModel {
 public:
  Echo(const Pool& writable, const Pool& read_only) : writable_(writable), read_only_(read_only) {}

  Status Execute(const Request& request, Outcome& outcome) const override {
    Require(request.inputs.size() == 1 && request.outputs.size() == 1);
    const Argument& input = request.inputs[0];
    const Argument& output = request.outputs[0];
    Require(output.omitted || Holds(writable_, output));
    if (input.omitted) return BadData("the input is omitted");
    Require(Holds(writable_, input) || Holds(read_only_, input));
    Require(input.shape.known() && input.shape.rank() == 2);
    Require(input.shape.elements() * sizeof(float) <= input.size_bytes);
    outcome.output_shapes[0].shape = input.shape;
    return {};
  }

 private:
  static bool Holds(const Pool& pool, const Argument& argument) {
    const auto offset = static_cast<uint64_t>(argument.data - pool.data());
    return offset % sizeof(float) == 0 && pool.Slice(offset, argument.size_bytes).ok();
  }

  const Pool& writable_;
  const Pool& read_only_;
};

const Session& OneSession() {
  static Session session(1, {}, {});
  if (session.Find<ServedModel>(kModel).ok()) return session;
  const auto writable = *Pool::Create("writable", kPoolBytes);
  const auto read_only =
      *Pool::Import(*UniqueFd::Duplicate(writable->fd()), 1, kPoolBytes - 1, Access::kRead);
  GraphBuilder graph;
  const uint32_t input = graph.Input(OperandType::kTensorFloat32, Shape::UnknownDims(2));
  graph.MarkOutput(graph.Apply(OpType::kAbs, {input}));
  const auto insert = [](uint64_t id, auto object) {
    Require(session.Insert(id, std::make_shared<decltype(object)>(std::move(object))).ok());
  };
  insert(kWritablePool, ServedPool{.pool = writable});
  insert(kReadOnlyPool, ServedPool{.pool = read_only});
  insert(kModel, ServedModel{.graph = std::make_shared<Graph>(graph.Build()),
                             .prepared = std::make_shared<Echo>(*writable, *read_only)});
  return session;
}

/// Sends the input as the message of `sender`, whose header is `side`, and then spoils that.
void Scribble(std::string_view input, Mailbox& sender, MailboxSide& side) {
  const std::string_view message = input.substr(1 + kSideBytes, kCapacityBytes);
  sender.Send(message);
  std::memcpy(static_cast<void*>(&side), &input[1], kSideBytes);
  if ((input[0] & 1) == 0) side.sequence = 1;
  if ((input[0] & 2) == 0) side.size_bytes = static_cast<uint32_t>(message.size());
}

template <typename T>
bool Take(Mailbox& mailbox, T& message) {
  std::string bytes;
  return mailbox.HasMessage() && mailbox.Receive(bytes).ok() && Decode(bytes, message).ok();
}

void AsServer(Mailbox& server) {
  ExecuteRequest request;
  if (!Take(server, request)) return;
  // It is kept, as a mailbox's is, so that one request may upset the next.
  static Executor executor(OneSession());
  ExecuteReply reply;
  const Status status = executor.Run(request, reply, nullptr);
  std::string bytes;
  Require(reply.code == status.code() && Encode(reply, bytes).ok());
  Require(bytes.size() <= server.capacity_bytes());
  server.Send(bytes);
}

void AsCaller(Mailbox& caller) {
  ExecuteReply reply;
  if (!Take(caller, reply)) return;
  const Shape bound = {kUnknownDim, 4};
  const ExecuteRequest request{.outputs = {{.pool = kWritablePool, .shape = bound}},
                               .measure_timing = true};
  OutputShape output{bound};
  Outcome outcome{.output_shapes = {&output, 1}};
  const bool accepted = AcceptReply(request, reply, outcome).ok();
  Require(output.shape.CompatibleWith(bound));
  Require(!accepted || (output.shape.known() && output.sufficient));
}

void Exercise(std::string_view input) {
  // Copies of unused ends start each input afresh, without the cost of new memory.
  static const Mailbox unused_caller = *Mailbox::Create(kCapacityBytes);
  const Pool& memory = unused_caller.memory();
  static const Mailbox unused_server = *Mailbox::Attach(
      *Pool::Import(*UniqueFd::Duplicate(memory.fd()), 0, memory.size(), Access::kReadWrite));
  Mailbox caller = unused_caller;
  Mailbox server = unused_server;
  Scribble(input, caller, caller.header().caller);
  AsServer(server);
  Scribble(input, server, server.header().server);
  AsCaller(caller);
}

}  // namespace
}  // namespace nnd::ipc

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > nnd::ipc::kSideBytes) nnd::ipc::Exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}
