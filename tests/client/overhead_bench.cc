// What the process boundary costs a call of the C API, beside a bare futex ping-pong and a unary
// gRPC call. Prints the table of docs/performance.md.
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <deque>

#include "client_lib/runtime/session.h"
#include "core/ipc/caller/remote_execution.h"
#include "tests/support/c_model.h"
#include "tests/support/client_graphs.h"
#include "tests/support/latency.h"
#include "tests/support/processes.h"

namespace nnd {
namespace {

constexpr int kIdleClients = 20;
constexpr unsigned kIdleSeconds = 3;

/// The same execution through the daemon's gRPC method.
Latency UnaryGrpc() {
  const Compilation compilation = OrThrow(CompileGraph(SumGraph()));
  const RemoteCompilation remote = OrThrow(Locate(compilation));
  const auto pool = OrThrow(Pool::Create("arguments", 128));
  const uint64_t id = OrThrow(remote.connection->SharePool(*pool));
  const ipc::WireArgument input{.pool = id, .size_bytes = 16, .shape = {4}};
  const ipc::WireArgument output{.pool = id, .offset = 64, .size_bytes = 16, .shape = {4}};
  const ipc::ExecuteRequest request{
      .model = remote.id, .inputs = {input, input}, .outputs = {output}};
  return Measure(
      [&] {
        Require(OrThrow(remote.connection->Call(ipc::kExecute, request)).code == Code::kOk, "gRPC");
      },
      3000);
}

/// A 4-element ADD, bound by pointer.
class Sum {
 public:
  Sum() { Check(ANeuralNetworksExecution_setReusable(execution_.get(), true)); }

  Latency Reused() {
    return Verified([&] { Check(ANeuralNetworksExecution_compute(execution_.get())); });
  }
  Latency InBurst() {
    const auto burst = Make<ANeuralNetworksBurst>(ANeuralNetworksBurst_create, compilation_.get());
    return Verified(
        [&] { Check(ANeuralNetworksExecution_burstCompute(execution_.get(), burst.get())); });
  }
  Latency Fresh() {
    return Verified([&] {
      Check(ANeuralNetworksExecution_compute(BindSum(compilation_.get(), input_, output_).get()));
    });
  }
  Latency Asynchronous() {
    return Verified([&] {
      Check(ANeuralNetworksEvent_wait(
          Make<ANeuralNetworksEvent>(ANeuralNetworksExecution_startCompute, execution_.get())
              .get()));
    });
  }

 private:
  Latency Verified(const std::function<void()>& run) {
    return Measure([&] {
      input_[0] += 1;
      run();
      Require(output_[0] == 2 * input_[0], "the sum is wrong");
    });
  }

  Four input_ = {};
  Four output_ = {};
  CHandle<ANeuralNetworksCompilation> compilation_ = CModel::Sum().Compile();
  CHandle<ANeuralNetworksExecution> execution_ = BindSum(compilation_.get(), input_, output_);
};

/// Takes the last 4 elements of a tensor in a memfd, so that the work does not grow with its size.
Latency ZeroCopy(uint32_t size_bytes) {
  const uint32_t count = size_bytes / sizeof(float);
  CModel model;
  const uint32_t tensor = model.Floats({count});
  const uint32_t tail = model.Floats({4});
  const uint32_t begin = model.Int32(static_cast<int32_t>(count) - 4, ANEURALNETWORKS_TENSOR_INT32);
  const uint32_t size = model.Int32(4, ANEURALNETWORKS_TENSOR_INT32);
  Check(model.Operation(ANEURALNETWORKS_SLICE, {tensor, begin, size}, tail));
  Check(model.Finish({tensor}, tail));

  const UniqueFd fd(memfd_create("tensor", MFD_ALLOW_SEALING));
  Require(pwrite(fd.get(), &kDoubled, sizeof(Four), size_bytes - sizeof(Four)) > 0, "no memfd");
  const auto memory = Make<ANeuralNetworksMemory>(ANeuralNetworksMemory_createFromFd, size_bytes,
                                                  PROT_READ, fd.get(), 0);
  const auto owned =
      Make<ANeuralNetworksExecution>(ANeuralNetworksExecution_create, model.Compile().get());
  ANeuralNetworksExecution* const execution = owned.get();
  Four output = {};
  Check(ANeuralNetworksExecution_setReusable(execution, true));
  Check(ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, memory.get(), 0,
                                                    size_bytes));
  Check(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, &output, sizeof output));
  const Latency latency = Measure([&] { Check(ANeuralNetworksExecution_compute(execution)); });
  Require(output == kDoubled, "the slice is wrong");
  return latency;
}

/// Of one core, while clients that have each run a model stay connected.
double IdlePercent(pid_t daemon) {
  const Memory memory = OrThrow(Memory::Allocate(sizeof(int)));
  auto& ready = memory.as<std::atomic<int>>()[0];
  const Compilation compilation = OrThrow(CompileGraph(SumGraph()));
  std::deque<ChildProcess> clients;
  for (int i = 0; i < kIdleClients; ++i) {
    clients.emplace_back([&] {
      ready += Bound(compilation).execution.Compute().ok() ? 1 : 0;
      return pause();
    });
  }
  Require(WaitUntil([&] { return ready == kIdleClients; }), "a client failed");
  sleep(1);
  const double before = HoldingsOf(daemon).cpu_seconds;
  sleep(kIdleSeconds);
  return (HoldingsOf(daemon).cpu_seconds - before) / kIdleSeconds * 100;
}

/// Returns the idle daemon's share of a core.
double PrintWithFreeCores() {
  TestDaemon daemon;
  const Latency grpc = UnaryGrpc();
  const auto print = [&](std::string_view name, Latency latency) {
    PrintRow(name, latency, fmt::format("{:.0f}× below gRPC", grpc.median_us / latency.median_us));
  };
  PrintRow("Unary gRPC call", grpc);
  PrintRow("Futex ping-pong", FutexPingPong());
  Sum sum;
  print("Burst", sum.InBurst());
  print("Reusable execution", sum.Reused());
  print("Create, bind, compute, free", sum.Fresh());
  print("Start, then wait", sum.Asynchronous());
  const Latency small = ZeroCopy(1 << 10);
  const Latency large = ZeroCopy(64 << 20);
  PrintRow("Zero-copy input of 1 KB", small);
  PrintRow("Zero-copy input of 64 MB", large,
           fmt::format("{:.2f}× that of 1 KB", large.median_us / small.median_us));
  return IdlePercent(daemon.process().pid());
}

void PrintWithOneCore() {
  PinToOneCore();
  const TestDaemon daemon;
  const Latency futex = FutexPingPong();
  const Latency reused = Sum().Reused();
  PrintRow("One core: futex ping-pong", futex);
  PrintRow("One core: reusable execution", reused,
           fmt::format("{:.1f}× the ping-pong", reused.median_us / futex.median_us));
}

}  // namespace
}  // namespace nnd

int main() {
  nnd::PrintLatencyHeading();
  const double idle_percent = nnd::PrintWithFreeCores();
  nnd::PrintWithOneCore();
  fmt::print("\nWith {} idle clients, the daemon uses {:.3f}% of a core.\n", nnd::kIdleClients,
             idle_percent);
}
