#pragma once

#include <chrono>
#include <optional>
#include <thread>

#include "tests/support/client_graphs.h"
#include "tests/support/expect.h"
#include "tests/support/latency.h"
#include "tests/support/test_driver.h"

namespace nnd {

inline constexpr Four kInput = {1, 2, 3, 4};

/// The ways for work to reach a device. With no name it goes to the driver, and as it could fall
/// back, the daemon copies its small outputs.
inline const std::vector<std::vector<std::string>> kRoutes = {{"nnd-cpu"}, {"npu"}, {}};

/// Gives work that ought to be waiting the time to go ahead.
inline void LetItRun() { std::this_thread::sleep_for(std::chrono::milliseconds(200)); }

/// A daemon, and a driver "npu" that takes every ADD.
class GuestTest : public testing::Test {
 protected:
  /// By default the driver has a single slot.
  void StartDriver(std::vector<std::string> flags = {"--exclusive"}) {
    flags.insert(flags.end(), {"--ops", "ADD"});
    driver_.emplace("sim", flags);
  }

  /// A fallback would hide the driver's crash.
  void TearDown() override {
    if (!driver_) return;
    EXPECT_TRUE(driver_->running());
    EXPECT_EQ(NpuStatus().fallbacks, expected_fallbacks_);
  }

  static Compilation Compile(Graph graph, std::vector<std::string> devices) {
    return OrThrow(CompileGraph(std::move(graph), {.devices = std::move(devices)}));
  }

  static Execution Bind(const Compilation& compilation, const Memory& input, const Memory& output,
                        ExecutionOptions options = {}) {
    Execution execution(compilation, std::move(options));
    EXPECT_OK(execution.SetInput(0, MemoryRegion::Whole(input)));
    EXPECT_OK(execution.SetOutput(0, MemoryRegion::Whole(output)));
    return execution;
  }

  /// Requires: `compilation` is of a DoublingGraph.
  static bool Doubles(const Compilation& compilation) {
    Bound bound(compilation);
    return bound.execution.Compute().ok() && bound.output == kDoubled;
  }

  TestDaemon daemon_{{"--placement", "declared"}};
  std::optional<TestDriver> driver_;
  uint64_t expected_fallbacks_ = 0;
};

}  // namespace nnd
