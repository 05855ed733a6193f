// nnd-serve: serves a folder of models over the Open Inference Protocol, as a client of the daemon.
#include <CLI/CLI.hpp>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "core/base/log/log.h"
#include "core/base/printable.h"
#include "core/base/version.h"
#include "core/ipc/host_port.h"
#include "tools/serve/frontend.h"
#include "tools/serve/heap.h"
#include "tools/serve/service.h"

namespace nnd::serve {
namespace {

constexpr std::chrono::milliseconds kRescanInterval(250);
/// Inside the 30 seconds that Kubernetes allows by default.
constexpr unsigned kDrainLimitSeconds = 25;

struct Flags {
  std::string models;
  std::string grpc = "127.0.0.1:8001";
  std::string http = "127.0.0.1:8000";
  uint32_t max_request_mb = 256;
  uint32_t drain_ms = 0;
  Listener listener{.max_requests = 128};
  CompileOptions compile;
};

Result<std::unique_ptr<Frontend>> Open(decltype(ServeGrpc) serve, const char* transport,
                                       const std::string& address, Service& service,
                                       const Flags& flags) {
  if (address.empty()) return std::unique_ptr<Frontend>();
  Listener listener = flags.listener;
  listener.address = address;
  listener.max_request_bytes = flags.max_request_mb << 20;
  NND_ASSIGN(auto frontend, serve(service, listener));
  Log(LogLevel::kInfo, "{} is on port {}", transport, frontend->port());
  return frontend;
}

/// What is wrong with it, if anything.
std::string CheckAddress(const std::string& address) {
  return address.empty() ? "" : std::string(ipc::ParseHostPort(address).status().message());
}

/// Each connection takes a descriptor, and the usual soft limit is 1,024.
void RaiseDescriptorLimit() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

/// Not on the thread that reads the folder, which may be held up by a model or by the daemon.
void FreeMemoryUntilSignalled(const ModelFolder& models, const sigset_t& signals) {
  const timespec interval{.tv_sec = 1};
  while (sigtimedwait(&signals, nullptr, &interval) < 0) {
    models.FreeIdleMemory();
    TrimHeap();
  }
}

Status Run(const Flags& flags) {
  if (flags.grpc.empty() && flags.http.empty()) return BadData("--grpc and --http are both empty");
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGTERM, SIGINT}) sigaddset(&stops, signal);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  RaiseDescriptorLimit();
  ConfigureHeap();

  ModelFolder models(flags.models, flags.compile);
  Service service(models, flags.listener.max_requests);
  NND_ASSIGN(auto grpc, Open(ServeGrpc, "gRPC", flags.grpc, service, flags));
  NND_ASSIGN(auto http, Open(ServeHttp, "HTTP", flags.http, service, flags));
  std::jthread scanner([&](const std::stop_token& stop) {
    for (bool first = true; !stop.stop_requested(); first = false) {
      models.Rescan();
      if (first && !stop.stop_requested()) service.set_open(true);
      std::this_thread::sleep_for(kRescanInterval);
    }
  });

  FreeMemoryUntilSignalled(models, stops);
  Log(LogLevel::kInfo, "draining");
  scanner.request_stop();
  service.set_open(false);
  std::this_thread::sleep_for(std::chrono::milliseconds(flags.drain_ms));
  alarm(kDrainLimitSeconds);
  // gRPC is last, since the calls that it no longer begins wait for the exit.
  if (http) http->Drain();
  if (grpc) grpc->Drain();
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace nnd::serve

int main(int argc, char** argv) {
  nnd::serve::Flags flags;
  CLI::App app("Serves a folder of models over the Open Inference Protocol (KServe v2).",
               "nnd-serve");
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", "nnd-serve " + std::string(nnd::kVersion));
  app.add_option("--models", flags.models, "Each NAME.tflite and NAME.onnx in it is served as NAME")
      ->type_name("DIR")
      ->required()
      ->check(CLI::Validator(CLI::ExistingDirectory).description(""));
  app.add_option("--grpc", flags.grpc, "Where to serve gRPC; empty for nowhere")
      ->type_name("HOST:PORT")
      ->check(nnd::serve::CheckAddress);
  app.add_option("--http", flags.http, "Where to serve REST and /metrics; empty for nowhere")
      ->type_name("HOST:PORT")
      ->check(nnd::serve::CheckAddress);
  app.add_option("--device", flags.compile.devices, "Use only this device; may be repeated")
      ->type_name("NAME")
      ->default_str("");
  app.add_option("--threads", flags.compile.threads,
                 "A cap on one request's CPU threads; 0 for none")
      ->type_name("N");
  app.add_option("--max-request-mb", flags.max_request_mb, "Larger requests are refused")
      ->type_name("N")
      ->check(CLI::Range(1, 2047).description(""));
  app.add_option("--max-requests", flags.listener.max_requests,
                 "How many inferences may run at once")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  app.add_option("--drain-ms", flags.drain_ms,
                 "After SIGTERM, how long to go on accepting while reporting not ready")
      ->type_name("N");
  CLI::Option* certificate =
      app.add_option("--tls-cert", flags.listener.certificate, "Serve TLS with this chain, in PEM")
          ->type_name("FILE");
  certificate->needs(app.add_option("--tls-key", flags.listener.key, "Its private key, in PEM")
                         ->type_name("FILE")
                         ->needs(certificate));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  nnd::StartLog("nnd-serve", "nnd-serve: %l: %v");
  const nnd::Status status = nnd::serve::Run(flags);
  if (!status.ok()) nnd::Log(nnd::LogLevel::kError, "{}", nnd::Printable(status.message()));
  return status.ok() ? 0 : 1;
}
