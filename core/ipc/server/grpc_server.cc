#include "core/ipc/server/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/server_posix.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/method_handler.h>

#include <charconv>
#include <map>

#include "core/base/errors.h"
#include "core/ipc/grpc_codes.h"
#include "core/ipc/messages/session.h"

namespace nnd::ipc {
namespace {

/// For the messages in transit on all connections. Past it, gRPC drops the streams that hold most.
constexpr size_t kTransportBytes = size_t{1} << 30;

Status Dispatch(const GrpcServer::Handler& handler, const grpc::ServerContext& context,
                const grpc::ByteBuffer& request, grpc::ByteBuffer& reply) {
  GrpcCall call{.cancelled = [&] { return context.IsCancelled(); }};
  const std::string peer = context.peer();
  if (peer.starts_with("fd:")) std::from_chars(&peer[3], peer.data() + peer.size(), call.socket);
  const auto& metadata = context.client_metadata();
  if (const auto token = metadata.find({kTokenMetadata.data(), kTokenMetadata.size()});
      token != metadata.end()) {
    call.token = {token->second.data(), token->second.size()};
  }
  std::vector<grpc::Slice> slices;
  if (!request.Dump(&slices).ok()) return BadData("the call has no message");
  std::string bytes;
  bytes.reserve(request.Length());
  for (const grpc::Slice& slice : slices) {
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  NND_TRY(handler(call, bytes));
  const grpc::Slice slice(bytes);
  reply = grpc::ByteBuffer(&slice, 1);
  return {};
}

/// Reflection lists one name for each of these.
class BytesService final : public grpc::Service {
 public:
  void Add(const char* path, GrpcServer::Handler handler) {
    const auto answer = [handler](BytesService*, grpc::ServerContext* context,
                                  const grpc::ByteBuffer* request, grpc::ByteBuffer* reply) {
      const Status status = Dispatch(handler, *context, *request, *reply);
      if (status.ok()) return grpc::Status::OK;
      context->AddTrailingMetadata(std::string(kCodeTrailer),
                                   std::to_string(static_cast<int>(status.code())));
      return grpc::Status(static_cast<grpc::StatusCode>(ToGrpcCode(status.code())),
                          std::string(status.message().substr(0, kMaxErrorBytes)));
    };
    using grpc::internal::RpcMethodHandler;
    AddMethod(new grpc::internal::RpcServiceMethod(
        path, grpc::internal::RpcMethod::NORMAL_RPC,
        new RpcMethodHandler<BytesService, grpc::ByteBuffer, grpc::ByteBuffer>(answer, this)));
  }
};

}  // namespace

struct GrpcServer::State {
  std::map<std::string_view, BytesService> services;
  std::unique_ptr<grpc::Server> server;
};

GrpcServer::GrpcServer() : state_(std::make_unique<State>()) {}

GrpcServer::~GrpcServer() {
  if (state_->server) state_->server->Shutdown(std::chrono::system_clock::now());
}

void GrpcServer::Add(const char* path, Handler handler) {
  const std::string_view name = path;
  state_->services[name.substr(0, name.rfind('/'))].Add(path, std::move(handler));
}

Status GrpcServer::Start() {
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(static_cast<int>(kMaxMessageBytes));
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kTransportBytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreams);
  // An idle caller reads nothing, so it could not answer the pings that these would send.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // A small compressed message could stand for a huge one.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  for (auto& [name, service] : state_->services) builder.RegisterService(&service);
  state_->server = builder.BuildAndStart();
  return state_->server ? Status() : OpFailed("cannot start the gRPC server");
}

void GrpcServer::Adopt(UniqueFd socket) {
  grpc::AddInsecureChannelFromFd(state_->server.get(), socket.Release());
}

}  // namespace nnd::ipc
