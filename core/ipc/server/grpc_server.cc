// The services are gRPC's generated ones, so that reflection knows them, with each method that has
// a handler marked as raw. One thread waits for calls, and starts a thread for each.
#include "core/ipc/server/grpc_server.h"

#include <google/protobuf/descriptor.h>
#include <grpc/health/v1/health.grpc.pb.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <nnd/v1/admin.grpc.pb.h>
#include <nnd/v1/driver.grpc.pb.h>
#include <nnd/v1/runtime.grpc.pb.h>
#include <nnd/v1/session.grpc.pb.h>

#include <atomic>
#include <charconv>
#include <deque>
#include <latch>
#include <map>
#include <mutex>

#include "core/base/errors.h"
#include "core/ipc/grpc_codes.h"
#include "core/ipc/messages/session.h"
#include "core/ipc/server/memory_budget.h"
#include "core/ipc/server/threads.h"

namespace nnd::ipc {
namespace {

/// What the completion queue calls, with whether the operation succeeded.
using Tag = std::function<void(bool ok)>;

struct RawCall {
  grpc::ServerContext context;
  grpc::ByteBuffer request;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer{&context};
  std::atomic<bool> cancelled = false;
  Tag on_arrival;
  Tag on_done;
  Tag on_reply;
  /// How many of the last two have yet to come. Only the queue's thread uses it.
  int pending = 2;
  /// Held while the reply is handed to gRPC, whose own ordering ThreadSanitizer cannot see.
  std::mutex replying;
};

class RawService {
 public:
  virtual ~RawService() = default;
  virtual grpc::Service& service() = 0;
  virtual void MarkRaw(int method) = 0;
  virtual void Await(int method, RawCall& call, grpc::ServerCompletionQueue& queue) = 0;
};

template <typename Generated>
class RawServiceOf final : public RawService, private Generated::Service {
 public:
  grpc::Service& service() override { return *this; }
  void MarkRaw(int method) override { this->MarkMethodRaw(method); }
  void Await(int method, RawCall& call, grpc::ServerCompletionQueue& queue) override {
    this->RequestAsyncUnary(method, &call.context, &call.request, &call.writer, &queue, &queue,
                            &call.on_arrival);
  }
};

/// Null unless one of `Generated` has the full name `name`.
template <typename... Generated>
std::unique_ptr<RawService> MakeService(std::string_view name) {
  std::unique_ptr<RawService> made;
  ((name == Generated::service_full_name() ? made.reset(new RawServiceOf<Generated>) : void()),
   ...);
  return made;
}

Result<grpc::ByteBuffer> Dispatch(const GrpcServer::Handler& handler, RawCall& raw) {
  GrpcCall call{.cancelled = [&] { return raw.cancelled.load(); }};
  const std::string peer = raw.context.peer();
  if (peer.starts_with("fd:")) std::from_chars(&peer[3], peer.data() + peer.size(), call.socket);
  const auto& metadata = raw.context.client_metadata();
  if (const auto token = metadata.find({kTokenMetadata.data(), kTokenMetadata.size()});
      token != metadata.end()) {
    call.token = {token->second.data(), token->second.size()};
  }
  std::vector<grpc::Slice> slices;
  if (!raw.request.Dump(&slices).ok()) return BadData("the call has no message");
  MessageCharge charge;
  NND_TRY(charge.Cover(2 * raw.request.Length()));  // gRPC's copy, and ours.
  std::string bytes;
  bytes.reserve(raw.request.Length());
  for (const grpc::Slice& slice : slices) {
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  NND_TRY(handler(call, bytes));
  const grpc::Slice slice(bytes);
  return grpc::ByteBuffer(&slice, 1);
}

/// The queue's thread may delete `call` from here on.
void Reply(RawCall& call, const Result<grpc::ByteBuffer>& reply) {
  const std::scoped_lock lock(call.replying);
  if (reply.ok()) return call.writer.Finish(*reply, grpc::Status::OK, &call.on_reply);
  const Status& error = reply.status();
  call.context.AddTrailingMetadata(std::string(kCodeTrailer),
                                   std::to_string(static_cast<int>(error.code())));
  call.writer.FinishWithError({static_cast<grpc::StatusCode>(ToGrpcCode(error.code())),
                               std::string(error.message().substr(0, kMaxErrorBytes))},
                              &call.on_reply);
}

}  // namespace

struct GrpcServer::State {
  struct Route {
    std::string_view path;
    Handler handler;
    RawService* service = nullptr;
    int method = 0;
  };

  Status Resolve(Route& route) {
    std::string name(route.path.substr(1));
    std::ranges::replace(name, '/', '.');
    const auto* method = google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(name);
    if (method == nullptr) return OpFailed("no .proto file has the method {}", name);
    const std::string& service = method->service()->full_name();
    std::unique_ptr<RawService>& made = services[service];
    if (!made) {
      made = MakeService<v1::Admin, v1::Driver, v1::Runtime, v1::Session, grpc::health::v1::Health>(
          service);
    }
    if (!made) return OpFailed("the service {} cannot be served", service);
    route.service = made.get();
    route.method = method->index();
    made->MarkRaw(route.method);
    return {};
  }

  void AwaitCall(const Route& route) {
    auto* const call = new RawCall;
    const auto release = [call](bool /*ok*/) {
      if (--call->pending > 0) return;
      call->replying.lock();
      call->replying.unlock();
      delete call;
    };
    call->on_reply = release;
    call->on_done = [call, release](bool ok) {
      call->cancelled = call->context.IsCancelled();
      release(ok);
    };
    call->on_arrival = [this, call, &route](bool ok) {
      // The server is shutting down, and no other tag comes for a call that never began.
      if (!ok) return delete call;
      AwaitCall(route);
      const Status started =
          calls.Spawn("nnd-call", [call, &route] { Reply(*call, Dispatch(route.handler, *call)); });
      if (!started.ok()) Reply(*call, started);
    };
    call->context.AsyncNotifyWhenDone(&call->on_done);
    route.service->Await(route.method, *call, *queue);
  }

  void Poll() {
    for (const Route& route : routes) AwaitCall(route);
    awaiting.count_down();
    void* tag = nullptr;
    // Each is a copy, since it may delete the call that holds it.
    for (bool ok = false; queue->Next(&tag, &ok);) Tag (*static_cast<Tag*>(tag))(ok);
  }

  std::deque<Route> routes;
  std::map<std::string, std::unique_ptr<RawService>> services;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::latch awaiting{1};
  ThreadGroup calls;
  ThreadGroup poller;
};

GrpcServer::GrpcServer() : state_(std::make_unique<State>()) {}

GrpcServer::~GrpcServer() {
  if (!state_->server) return;
  // This returns once every call has been deleted, so none can use the queue afterwards.
  state_->server->Shutdown(std::chrono::system_clock::now());
  state_->calls.Wait();
  state_->queue->Shutdown();
  state_->poller.Wait();
}

void GrpcServer::Add(const char* path, Handler handler) {
  state_->routes.push_back({path, std::move(handler)});
}

Status GrpcServer::Start() {
  for (State::Route& route : state_->routes) NND_TRY(state_->Resolve(route));
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  const MemoryBudget budget;
  builder.SetMaxReceiveMessageSize(static_cast<int>(budget.message_bytes()));
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(budget.transport_bytes()));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreams);
  // An idle caller reads nothing, so it could not answer the pings that these would send.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // A small compressed message could stand for a huge one.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  for (auto& [name, service] : state_->services) builder.RegisterService(&service->service());
  state_->queue = builder.AddCompletionQueue();
  state_->server = builder.BuildAndStart();
  if (!state_->server) return OpFailed("cannot start the gRPC server");
  NND_TRY(state_->poller.Spawn("nnd-grpc", [state = state_.get()] { state->Poll(); }));
  state_->awaiting.wait();
  return {};
}

void GrpcServer::Adopt(UniqueFd socket) {
  grpc::AddInsecureChannelFromFd(state_->server.get(), socket.Release());
}

}  // namespace nnd::ipc
