#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>
#include <inference.grpc.pb.h>

#include <chrono>
#include <condition_variable>
#include <future>
#include <thread>

#include "client_lib/files/mapped_file.h"
#include "core/base/printable.h"
#include "core/base/version.h"
#include "core/ipc/grpc_codes.h"
#include "tools/serve/frontend.h"
#include "tools/serve/service.h"

namespace nnd::serve {
namespace {

using namespace inference;
using Context = grpc::ServerContext;

constexpr std::chrono::milliseconds kLinger(500);
/// For probes and for refusals, beyond the requests that may run.
constexpr int kSpareThreads = 64;

grpc::Status ToGrpc(const Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const int code = status.code() == kNotFound ? grpc::NOT_FOUND : ipc::ToGrpcCode(status.code());
  return {static_cast<grpc::StatusCode>(code),
          Printable(status.message().substr(0, kMaxMessageBytes))};
}

Result<uint64_t> CountParameter(const ModelInferRequest& request, const std::string& name) {
  const auto found = request.parameters().find(name);
  if (found == request.parameters().end()) return uint64_t{0};
  const InferParameter& value = found->second;
  if (value.has_uint64_param()) return value.uint64_param();
  if (value.has_int64_param() && value.int64_param() >= 0) {
    return static_cast<uint64_t>(value.int64_param());
  }
  return BadData("the parameter '{}' is not a whole number of at least 0", name);
}

size_t ElementsIn(const InferTensorContents& contents) {
  size_t elements = 0;
  for (const int size :
       {contents.bool_contents_size(), contents.int_contents_size(), contents.int64_contents_size(),
        contents.uint_contents_size(), contents.uint64_contents_size(),
        contents.fp32_contents_size(), contents.fp64_contents_size()}) {
    elements += size;
  }
  return elements;
}

Result<Bytes> Pack(const InferTensorContents& contents, ElementType type) {
  TensorPacker packer(type, ElementsIn(contents));
  for (const int64_t value : contents.bool_contents()) NND_TRY(packer.Add(value));
  for (const int64_t value : contents.int_contents()) NND_TRY(packer.Add(value));
  for (const int64_t value : contents.int64_contents()) NND_TRY(packer.Add(value));
  for (const uint64_t value : contents.uint_contents()) NND_TRY(packer.Add(value));
  for (const uint64_t value : contents.uint64_contents()) NND_TRY(packer.Add(value));
  for (const double value : contents.fp32_contents()) NND_TRY(packer.Add(value));
  for (const double value : contents.fp64_contents()) NND_TRY(packer.Add(value));
  return packer.bytes();
}

Result<InferInput> ReadInput(const ModelInferRequest& wire, int index) {
  const auto& tensor = wire.inputs(index);
  for (const auto& parameter : tensor.parameters()) NND_TRY(CheckTensorParameter(parameter.first));
  NND_ASSIGN(InferInput input,
             InferInput::Declare(tensor.name(), tensor.datatype(),
                                 {tensor.shape().data(), size_t(tensor.shape_size())}));
  if (wire.raw_input_contents_size() == 0) {
    NND_TRY(input.CheckRoomFor(ElementsIn(tensor.contents())));
    const Result<Bytes> packed = Pack(tensor.contents(), input.array.type);
    NND_TRY(packed.status().Within(fmt::format("input '{}'", input.name)));
    input.array.bytes = *packed;
  } else if (tensor.contents().ByteSizeLong() != 0) {
    return BadData("input '{}' has both contents and raw_input_contents", input.name);
  } else {
    input.array.bytes = Bytes(std::as_bytes(std::span(wire.raw_input_contents(index))), nullptr);
  }
  return input;
}

Result<InferRequest> ReadRequest(const Context& context, const ModelInferRequest& wire) {
  InferRequest request{wire.model_name(), wire.model_version()};
  if (const int raw = wire.raw_input_contents_size(); raw != 0 && raw != wire.inputs_size()) {
    return BadData("there are {} raw_input_contents for {} inputs", raw, wire.inputs_size());
  }
  for (int i = 0; i < wire.inputs_size(); ++i) {
    NND_ASSIGN(request.inputs.emplace_back(), ReadInput(wire, i));
  }
  for (const auto& output : wire.outputs()) {
    for (const auto& parameter : output.parameters())
      NND_TRY(CheckTensorParameter(parameter.first));
    request.outputs.push_back(output.name());
  }
  NND_ASSIGN(request.priority, CountParameter(wire, "priority"));
  NND_ASSIGN(const uint64_t timeout_us, CountParameter(wire, "timeout"));
  request.deadline = DeadlineOfTimeout(timeout_us);
  request.abandoned = [&context] { return context.IsCancelled(); };
  // Work is of no use after the call's own deadline either.
  using Clock = std::chrono::system_clock;
  if (context.deadline() != Clock::time_point::max()) {
    const auto left = (context.deadline() - Clock::now()) / std::chrono::microseconds(1);
    const auto left_us = static_cast<uint64_t>(std::max<int64_t>(left, 1));
    request.deadline = request.deadline.OrEarlier(DeadlineOfTimeout(left_us));
  }
  return request;
}

void Describe(const std::string& name, ElementType type, const Shape& shape, auto& tensor) {
  tensor.set_name(Printable(name));
  tensor.set_datatype(std::string(DatatypeName(type)));
  for (const int64_t dim : Dimensions(shape)) tensor.add_shape(dim);
}

void Configure(const Port& port, auto& tensor) {
  DataType type{};
  DataType_Parse(fmt::format("TYPE_{}", DatatypeName(port.type)), &type);
  tensor.set_name(Printable(port.name));
  tensor.set_data_type(type);
  for (const int64_t dim : Dimensions(port.shape)) tensor.add_dims(dim);
}

/// gRPC's own shutdown answers the calls that cross its GOAWAY with CANCELLED, which a proxy passes
/// on. Here they get no answer until the connection closes, so they are tried again elsewhere.
class CallCounter final : public grpc::Server::GlobalCallbacks {
 public:
  void PreSynchronousRequest(Context*) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !draining_; });
    ++running_;
  }
  /// Called once the reply has been written.
  void PostSynchronousRequest(Context*) override {
    const std::scoped_lock lock(mutex_);
    if (--running_ == 0) changed_.notify_all();
  }
  void Drain() {
    std::unique_lock lock(mutex_);
    draining_ = true;
    changed_.wait(lock, [&] { return running_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t running_ = 0;
  bool draining_ = false;
};

class GrpcFrontend final : public Frontend, GRPCInferenceService::Service {
 public:
  explicit GrpcFrontend(serve::Service& service) : service_(service) {}

  int port() const override { return port_; }
  void Drain() override {
    calls_->Drain();
    // A socket that closes while its peer still writes is reset, and loses what it had yet to send.
    std::this_thread::sleep_for(kLinger);
  }

  Status Start(const Listener& listener) {
    auto credentials = grpc::InsecureServerCredentials();
    if (!listener.certificate.empty()) {
      const auto text = [](const Bytes& file) {
        return std::string(file.as<char>().begin(), file.as<char>().end());
      };
      NND_ASSIGN(const Bytes key, MapFile(listener.key));
      NND_ASSIGN(const Bytes certificate, MapFile(listener.certificate));
      grpc::SslServerCredentialsOptions options;
      options.pem_key_cert_pairs.push_back({text(key), text(certificate)});
      credentials = grpc::SslServerCredentials(options);
    }
    grpc::Server::SetGlobalCallbacks(calls_);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.AddListeningPort(listener.address, credentials, &port_)
        .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
        .SetMaxReceiveMessageSize(static_cast<int>(listener.max_request_bytes))
        .SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(
            static_cast<int>(listener.max_requests) + kSpareThreads))
        .RegisterService(this);
    server_ = builder.BuildAndStart();
    if (server_) return {};
    return OpFailed("cannot serve gRPC at {}: the address is in use or wrong, or the TLS files are",
                    listener.address);
  }

 private:
  bool Ready(serve::Service::Scope scope) {
    const auto promise = std::make_shared<std::promise<bool>>();
    std::future<bool> ready = promise->get_future();
    service_.AskIfReady(scope,
                        [promise](const Status& status) { promise->set_value(status.ok()); });
    const std::chrono::nanoseconds patience(DaemonProbe::kPatienceNs);
    return ready.wait_for(patience) == std::future_status::ready && ready.get();
  }

  grpc::Status ServerLive(Context*, const ServerLiveRequest*, ServerLiveResponse* reply) override {
    reply->set_live(true);
    return {};
  }

  grpc::Status ServerReady(Context*, const ServerReadyRequest*,
                           ServerReadyResponse* reply) override {
    reply->set_ready(Ready(serve::Service::Scope::kServer));
    return {};
  }

  grpc::Status ModelReady(Context*, const ModelReadyRequest* request,
                          ModelReadyResponse* reply) override {
    reply->set_ready(service_.models().Find(request->name(), request->version()).ok() &&
                     Ready(serve::Service::Scope::kModel));
    return {};
  }

  grpc::Status ServerMetadata(Context*, const ServerMetadataRequest*,
                              ServerMetadataResponse* reply) override {
    reply->set_name(kServerName);
    reply->set_version(std::string(kVersion));
    for (const char* extension : kExtensions) reply->add_extensions(extension);
    return {};
  }

  grpc::Status ModelMetadata(Context*, const ModelMetadataRequest* request,
                             ModelMetadataResponse* reply) override {
    const auto model = service_.models().Find(request->name(), request->version());
    if (!model.ok()) return ToGrpc(model.status());
    reply->set_name(request->name());
    reply->add_versions(kModelVersion);
    reply->set_platform((*model)->platform());
    for (const Port& port : (*model)->inputs())
      Describe(port.name, port.type, port.shape, *reply->add_inputs());
    for (const Port& port : (*model)->outputs())
      Describe(port.name, port.type, port.shape, *reply->add_outputs());
    return {};
  }

  grpc::Status ModelConfig(Context*, const ModelConfigRequest* request,
                           ModelConfigResponse* reply) override {
    const auto model = service_.models().Find(request->name(), request->version());
    if (!model.ok()) return ToGrpc(model.status());
    inference::ModelConfig& config = *reply->mutable_config();
    config.set_name(request->name());
    config.set_platform((*model)->platform());
    for (const Port& port : (*model)->inputs()) Configure(port, *config.add_input());
    for (const Port& port : (*model)->outputs()) Configure(port, *config.add_output());
    return {};
  }

  grpc::Status ModelInfer(Context* context, const ModelInferRequest* wire,
                          ModelInferResponse* reply) override {
    const Result<InferRequest> request = ReadRequest(*context, *wire);
    if (!request.ok()) return ToGrpc(request.status());
    reply->set_model_name(wire->model_name());
    reply->set_model_version(kModelVersion);
    reply->set_id(wire->id());
    return ToGrpc(service_.Infer(*request, [&](const std::string& name, const ArrayView& array) {
      Describe(name, array.type, array.shape, *reply->add_outputs());
      reply->add_raw_output_contents(array.bytes.data(), array.bytes.size());
    }));
  }

  serve::Service& service_;
  CallCounter* const calls_ = new CallCounter;  // gRPC takes it.
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
};

}  // namespace

Result<std::unique_ptr<Frontend>> ServeGrpc(Service& service, const Listener& listener) {
  auto frontend = std::make_unique<GrpcFrontend>(service);
  NND_TRY(frontend->Start(listener));
  return std::unique_ptr<Frontend>(std::move(frontend));
}

}  // namespace nnd::serve
