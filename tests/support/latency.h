// Timing of short calls, for benchmarks. Whatever goes wrong throws.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "nnd/status.h"

namespace nnd {

template <typename T>
T OrThrow(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

inline void Require(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

struct Latency {
  double median_us;
  double p99_us;
};

/// After a tenth as many runs to warm up.
Latency Measure(const std::function<void()>& call, size_t runs = 20'000);

/// Two processes take turns, each sleeping until the other wakes it.
Latency FutexPingPong();

/// Keeps this thread, and the processes that it starts from now on, to its present core.
void PinToOneCore();

/// A Markdown table of latencies.
void PrintLatencyHeading();
void PrintRow(std::string_view name, Latency latency, const std::string& remark = {});

}  // namespace nnd
