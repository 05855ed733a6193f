#include "tests/support/latency.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "core/memory/pool.h"
#include "nnd/deadline.h"
#include "tests/support/processes.h"

namespace nnd {

Latency Measure(const std::function<void()>& call, size_t runs) {
  for (size_t i = 0; i < runs / 10; ++i) call();
  std::vector<double> times_us(runs);
  for (double& time_us : times_us) {
    const uint64_t start_ns = NowNs();
    call();
    time_us = static_cast<double>(NowNs() - start_ns) / 1e3;
  }
  std::ranges::sort(times_us);
  return {times_us[runs / 2], times_us[runs * 99 / 100]};
}

Latency FutexPingPong() {
  const auto pool = OrThrow(Pool::Create("ping-pong", sizeof(uint32_t)));
  auto& turn = *reinterpret_cast<std::atomic<uint32_t>*>(pool->data());
  const auto pass = [&](uint32_t to) {
    turn = to;
    syscall(SYS_futex, &turn, FUTEX_WAKE, 1);
    while (turn == to) syscall(SYS_futex, &turn, FUTEX_WAIT, to, nullptr);
  };
  const ChildProcess partner([&]() -> int {
    while (true) pass(0);
  });
  return Measure([&] { pass(1); });
}

void PinToOneCore() {
  cpu_set_t one_core{};
  CPU_SET(sched_getcpu(), &one_core);
  Require(sched_setaffinity(0, sizeof one_core, &one_core) == 0, "cannot pin the process");
}

void PrintLatencyHeading() {
  fmt::print("| Round trip | Median, µs | p99, µs | |\n| --- | --- | --- | --- |\n");
}

void PrintRow(std::string_view name, Latency latency, const std::string& remark) {
  fmt::print("| {} | {:.1f} | {:.1f} | {} |\n", name, latency.median_us, latency.p99_us, remark);
}

}  // namespace nnd
