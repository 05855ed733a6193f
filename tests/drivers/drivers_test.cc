// A client, the daemon and a sample driver, each in a process of its own.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <future>
#include <sstream>

#include "tests/support/expect.h"
#include "tests/support/test_driver.h"

namespace nnd {
namespace {

using Four = std::array<float, 4>;
constexpr Four kInput{1, 2, 3, 4};
constexpr Four kDoubled{2, 4, 6, 8};

Result<Compilation> Compile(Graph graph, std::vector<std::string> devices = {"npu"}) {
  NND_ASSIGN(const Model model, Model::Create(std::move(graph)));
  return Compilation::Create(model, {.devices = std::move(devices)});
}

Status Computes(const Compilation& compilation, Four expected = kDoubled, uint64_t timeout_ns = 0) {
  Four output{};
  Execution execution(compilation, {.timeout_ns = timeout_ns});
  NND_TRY(execution.SetInput(0, std::as_bytes(std::span(kInput))));
  NND_TRY(execution.SetOutput(0, std::as_writable_bytes(std::span(output))));
  NND_TRY(execution.Compute());
  return output == expected ? Status() : Status(Code::kOpFailed, "the answer is wrong");
}

/// Binds the first 16 bytes of `memory` as the input, and the next 16 as the output.
Status Bind(Execution& execution, const Memory& memory) {
  std::ranges::copy(kInput, memory.as<float>().begin());
  NND_TRY(execution.SetInput(0, MemoryRegion{memory, 0, 16}));
  return execution.SetOutput(0, MemoryRegion{memory, 16, 16});
}

bool Becomes(const std::string& state) {
  return WaitUntil([&] { return NpuStatus().state == state; });
}

bool Maps(pid_t pid, const std::string& name) {
  std::stringstream maps;
  maps << std::ifstream("/proc/" + std::to_string(pid) + "/maps").rdbuf();
  return maps.str().find(name) != std::string::npos;
}

TEST(DriversTest, AnExtensionOperationCarriesItsOpaqueData) {
  const TestDaemon daemon;
  const TestDriver driver("minimal");
  GraphBuilder builder;
  const uint32_t x = builder.Input(OperandType::kTensorFloat32, {4});
  const uint32_t coefficients =
      builder.Constant(OperandType{ExtensionType(1, 0)}, {3}, Bytes::Of<float>({1, 0, -1}));
  builder.MarkOutput(builder.Apply(OpType{ExtensionType(1, 0)}, {x, coefficients}, {4}));
  Graph graph = builder.Build();
  graph.extensions = {"com.example.minimal"};
  ASSERT_ASSIGN(const Compilation compilation, Compile(graph, {}));
  EXPECT_OK(Computes(compilation, {0, 3, 8, 15}));
}

TEST(DriversTest, SealedMemoryReachesTheDriverUncopiedUntilItIsFreed) {
  const TestDaemon daemon;
  const TestDriver driver("minimal");
  ASSERT_ASSIGN(const Compilation compilation, Compile(DoublingGraph(4)));
  {
    const UniqueFd fd(memfd_create("camera-frame", MFD_ALLOW_SEALING | MFD_CLOEXEC));
    ASSERT_EQ(ftruncate(fd.get(), 32), 0);
    ASSERT_ASSIGN(const Memory memory, Memory::FromFd(fd.get(), 0, 32));
    Execution execution(compilation);
    ASSERT_OK(Bind(execution, memory));
    ASSERT_OK(execution.Compute());
    EXPECT_EQ(memory.as<float>()[7], 8);
    EXPECT_TRUE(Maps(driver.pid(), "camera-frame"));
    EXPECT_FALSE(Maps(driver.pid(), "nnd-driver-staging"));
  }
  EXPECT_TRUE(WaitUntil([&] { return !Maps(driver.pid(), "camera-frame"); }));
}

TEST(DriversTest, ACompilationReturnsWithItsDriverFromTheCache) {
  const TestDaemon daemon;
  std::optional<TestDriver> driver(std::in_place, "sim");
  ASSERT_ASSIGN(const Compilation compilation, Compile(DoublingGraph(4)));
  for (const auto& [version, compilations] : {std::pair{"1", 1}, {"2", 2}}) {
    driver.reset();
    ASSERT_TRUE(Becomes("gone"));
    EXPECT_ERROR(Computes(compilation), Code::kDeadObject, "npu");
    driver.emplace("sim", std::vector<std::string>{"--driver-version", version});
    EXPECT_OK(Computes(compilation));
    EXPECT_EQ(NpuStatus().compilations, compilations);
  }
}

TEST(DriversTest, ADriverOutlivesTheDaemon) {
  TestDaemon daemon;
  const TestDriver driver("sim");
  ASSERT_ASSIGN(const Compilation compilation, Compile(DoublingGraph(4)));
  daemon.Kill();
  daemon.Start();
  ASSERT_TRUE(Becomes("ready"));
  EXPECT_OK(Computes(compilation));
}

TEST(DriversTest, ARecompilationCompletesThoughNoRunWaitsForIt) {
  TestDaemon daemon;
  std::optional<TestDriver> driver(std::in_place, "sim");
  ASSERT_ASSIGN(const Compilation compilation, Compile(DoublingGraph(4)));
  daemon.Kill();
  driver.reset();
  daemon.Start();
  driver.emplace("sim", std::vector<std::string>{"--driver-version", "2", "--compile-ms", "1500"});
  EXPECT_EQ(Computes(compilation, kDoubled, 50'000'000).code(), Code::kMissedDeadlineTransient);
  EXPECT_TRUE(WaitUntil([&] { return Computes(compilation, kDoubled, 50'000'000).ok(); }, 20));
  EXPECT_EQ(NpuStatus().compilations, 1);
}

TEST(DriversTest, ALargeOutputFallsBackFromAHungDriver) {
  const TestDaemon daemon({"--placement", "declared", "--driver-timeout-ms", "500"});
  const TestDriver driver("sim", {"--fail", "hang"});
  const std::vector<float> input(1 << 16, 1);
  ASSERT_ASSIGN(const Compilation automatic, Compile(DoublingGraph(std::ssize(input)), {}));
  for (int run = 0; run < 3; ++run) {
    std::vector<float> output(input.size());
    Execution execution(automatic);
    ASSERT_OK(execution.SetInput(0, std::as_bytes(std::span(input))));
    ASSERT_OK(execution.SetOutput(0, std::as_writable_bytes(std::span(output))));
    EXPECT_OK(execution.Compute());
    EXPECT_EQ(std::ranges::count(output, 2), std::ssize(output));
  }
  EXPECT_GE(NpuStatus().fallbacks, 1);
}

TEST(DriversTest, AFailingDriverIsSetAsideAndTriedAgainLater) {
  const TestDaemon daemon({"--placement", "declared"});
  const TestDriver driver("sim", {"--fail", "execute"});
  ASSERT_ASSIGN(const Compilation automatic, Compile(DoublingGraph(4), {}));
  ASSERT_ASSIGN(const Compilation named, Compile(DoublingGraph(4)));
  ASSERT_TRUE(WaitUntil([&] {
    EXPECT_ERROR(Computes(named), Code::kOpFailed, "simulated failure");
    return NpuStatus().state == "set-aside";
  }));
  EXPECT_OK(Computes(automatic));
  EXPECT_ERROR(Computes(named), Code::kOpFailed, "simulated failure");
  EXPECT_TRUE(Becomes("ready"));
}

TEST(DriversTest, AStoppedDriverCannotWriteOverALaterResult) {
  const TestDaemon daemon;
  TestDriver driver("sim");
  ASSERT_ASSIGN(const Compilation on_npu, Compile(DoublingGraph(4)));
  ASSERT_ASSIGN(const Compilation on_cpu, Compile(DoublingGraph(4), {"nnd-cpu"}));
  ASSERT_ASSIGN(const Memory memory, Memory::Allocate(32));
  Execution late(on_npu);
  Execution next(on_cpu, {.timeout_ns = 100'000'000});
  ASSERT_OK(Bind(late, memory));
  ASSERT_OK(Bind(next, memory));
  ASSERT_OK(late.Compute());
  driver.Signal(SIGSTOP);
  late.options().timeout_ns = 100'000'000;
  ASSERT_TRUE(WaitUntil([&] { return late.Compute().code() == Code::kMissedDeadlineTransient; }));
  EXPECT_FALSE(next.Compute().ok());
  EXPECT_OK(Computes(on_cpu)) << "other memory is not held up";
  driver.Signal(SIGCONT);
  next.options().timeout_ns = 0;
  EXPECT_OK(next.Compute());
  EXPECT_OK(Computes(on_npu));
}

TEST(DriversTest, AStoppedDriverHoldsUpOneCompilationAndNoMore) {
  const TestDaemon daemon({"--placement", "declared", "--driver-timeout-ms", "1000"});
  TestDriver driver("sim");
  driver.Signal(SIGSTOP);
  ASSERT_TRUE(WaitUntil([] { return Compile(DoublingGraph(4), {}).ok() && !NpuStatus().ready(); }));
  EXPECT_FALSE(WaitUntil([] { return NpuStatus().ready(); }, 2)) << "it has not answered";
  ASSERT_ASSIGN(const Compilation meanwhile, Compile(DoublingGraph(4), {}));
  EXPECT_OK(Computes(meanwhile));
  driver.Signal(SIGCONT);
  EXPECT_TRUE(Becomes("ready"));
}

TEST(DriversTest, ADriverThatDiesMidwayFailsOnlyNamedWork) {
  const TestDaemon daemon({"--placement", "declared"});
  const TestDriver driver("sim", {"--fail", "crash", "--fail-after", "1"});
  ASSERT_ASSIGN(const Compilation automatic, Compile(DoublingGraph(4), {}));
  ASSERT_ASSIGN(const Compilation named, Compile(DoublingGraph(4)));
  EXPECT_OK(Computes(named));
  EXPECT_ERROR(Computes(named), Code::kDeadObject, "npu");
  EXPECT_OK(Computes(automatic));
  EXPECT_EQ(NpuStatus().fallbacks, 1);
}

}  // namespace
}  // namespace nnd
