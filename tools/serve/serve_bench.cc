// What nnd-serve adds to a model's own time, beside a bare gRPC server that answers the same
// request with the same bytes.
//
//   serve_bench MODEL...
#include <grpcpp/create_channel.h>
#include <grpcpp/server_builder.h>
#include <inference.grpc.pb.h>

#include <algorithm>
#include <cstdio>

#include "tests/support/processes.h"
#include "tools/serve/hosted_model.h"

namespace nnd::serve {
namespace {

using inference::GRPCInferenceService;
using inference::ModelInferRequest;
using inference::ModelInferResponse;

constexpr uint64_t kNsPerModel = 3'000'000'000;

/// A request with no inputs brings the reply, which it then repeats.
class Echo final : public GRPCInferenceService::Service {
  grpc::Status ModelInfer(grpc::ServerContext*, const ModelInferRequest* request,
                          ModelInferResponse* reply) override {
    if (request->inputs_size() == 0) reply_.ParseFromString(request->raw_input_contents(0));
    *reply = reply_;
    return {};
  }
  ModelInferResponse reply_;
};

int ServeEcho(const std::string& address) {
  Echo echo;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials()).RegisterService(&echo);
  builder.BuildAndStart()->Wait();
  return 0;
}

/// A loopback address that was free a moment ago.
std::string FreeAddress() {
  Echo echo;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&echo).BuildAndStart();
  return fmt::format("127.0.0.1:{}", port);
}

class Caller {
 public:
  explicit Caller(const std::string& address) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    stub_ = GRPCInferenceService::NewStub(
        grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  }
  bool Infer(const ModelInferRequest& request) {
    grpc::ClientContext context;
    return stub_->ModelInfer(&context, request, &reply).ok();
  }

  ModelInferResponse reply;

 private:
  std::unique_ptr<GRPCInferenceService::Stub> stub_;
};

Status Measure(const std::filesystem::path& path, Caller& server, Caller& echo) {
  NND_ASSIGN(const auto model, LoadedModel::Load(path, {.compile = {.threads = 1}}));
  Runner runner(model);
  ModelInferRequest request;
  request.set_model_name(path.stem());
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    const Port& port = model.inputs()[i];
    Shape shape = port.shape;
    for (size_t axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::abs(shape[axis]);
    NND_ASSIGN(const std::span<std::byte> zeros, runner.InputBytes(i, shape));
    auto& input = *request.add_inputs();
    input.set_name(port.name);
    input.set_datatype(std::string(DatatypeName(port.type)));
    input.mutable_shape()->Add(shape.begin(), shape.end());
    request.add_raw_input_contents(zeros.data(), zeros.size());
  }
  if (!WaitUntil([&] { return server.Infer(request); }))
    return OpFailed("nnd-serve does not answer");
  ModelInferRequest lesson;
  lesson.add_raw_input_contents(server.reply.SerializeAsString());
  if (!WaitUntil([&] { return echo.Infer(lesson); })) return OpFailed("the echo does not answer");

  // The echo follows a run of the model too, so that it meets caches and cores in the same state.
  const std::array<std::function<bool()>, 3> calls = {[&] { return runner.Run().ok(); },
                                                      [&] { return echo.Infer(request); },
                                                      [&] { return server.Infer(request); }};
  std::array<std::vector<double>, 3> samples_us;
  for (const Deadline end = Deadline::After(kNsPerModel); !end.passed();) {
    for (size_t i = 0; i < calls.size(); ++i) {
      const uint64_t start_ns = NowNs();
      if (!calls[i]()) return OpFailed("a call failed");
      samples_us[i].push_back(static_cast<double>(NowNs() - start_ns) / 1e3);
    }
  }
  std::array<double, 3> median{};
  for (size_t i = 0; i < median.size(); ++i) {
    std::ranges::sort(samples_us[i]);
    median[i] = samples_us[i][samples_us[i].size() / 2];
  }
  fmt::print("| {} | {} | {:.0f} | {:.0f} | {:.0f} | {:.2f} |\n", request.model_name(),
             request.ByteSizeLong(), median[0], median[1], median[2],
             (median[2] - median[0]) / median[1]);
  return {};
}

int Main(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "--echo") return ServeEcho(words[1]);
  if (words.empty()) return std::puts("usage: serve_bench MODEL..."), 2;
  const TestDaemon daemon;
  const TempDirectory folder;
  for (const std::filesystem::path path : words) {
    std::filesystem::create_symlink(std::filesystem::absolute(path),
                                    folder.path() / path.filename());
  }
  const std::string server_address = FreeAddress();
  const std::string echo_address = FreeAddress();
  const ChildProcess server_process({BuildPath("bin/nnd-serve"), "--models", folder.path(),
                                     "--grpc", server_address, "--http", "127.0.0.1:0", "--threads",
                                     "1"});
  const ChildProcess echo_process({BuildPath("bench/serve_bench"), "--echo", echo_address});
  Caller server(server_address);
  Caller echo(echo_address);
  std::puts("| Model | Request, bytes | Compute, us | Echo, us | nnd-serve, us | Added / echo |");
  std::puts("| --- | ---: | ---: | ---: | ---: | ---: |");
  for (const std::string& path : words) {
    const Status status = Measure(path, server, echo);
    if (!status.ok()) return fmt::print("{}\n", status.message()), 1;
  }
  return 0;
}

}  // namespace
}  // namespace nnd::serve

int main(int argc, char** argv) { return nnd::serve::Main({argv + 1, argv + argc}); }
