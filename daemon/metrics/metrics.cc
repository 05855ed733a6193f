#include "daemon/metrics/metrics.h"

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <limits>

#include "core/base/version.h"

namespace nnd::daemon {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

double Seconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

/// The serializer reads the member of the family's type.
ClientMetric Sample(double value) { return {.counter = {value}, .gauge = {value}}; }

ClientMetric Sample(const LatencyHistogram& latency) {
  ClientMetric metric;
  ClientMetric::Histogram& histogram = metric.histogram;
  for (size_t i = 0; i < latency.counts.size(); ++i) {
    histogram.sample_count += latency.counts[i];
    const double bound = i < LatencyHistogram::kBoundsNs.size()
                             ? Seconds(LatencyHistogram::kBoundsNs[i])
                             : std::numeric_limits<double>::infinity();
    histogram.bucket.push_back({histogram.sample_count, bound});
  }
  histogram.sample_sum = Seconds(latency.total_ns);
  return metric;
}

class Collector final : public prometheus::Collectable {
 public:
  Collector(const ServiceContext& context, const ipc::Endpoint& endpoint)
      : context_(context), endpoint_(endpoint) {}

  std::vector<MetricFamily> Collect() const override {
    using enum MetricType;
    using Device = const ManagedDevice&;
    ClientMetric build = Sample(1);
    build.label = {{"version", std::string(kVersion)}};
    return {{"nnd_build_info", "The daemon's version", Gauge, {build}},
            {"nnd_sessions", "Connected clients", Gauge, {Sample(endpoint_.Sessions().size())}},
            {"nnd_memory_bytes",
             "Pools, weights and arenas held for clients",
             Gauge,
             {Sample(MemoryAccount::Process()->used_bytes())}},
            {"nnd_errors_total", "Calls that failed", Counter, {Sample(context_.events.errors())}},
            PerDevice("nnd_device_ready", "1 while the device takes work", Gauge,
                      [](Device d) { return Sample(d.state() == DeviceState::kReady ? 1 : 0); }),
            PerDevice("nnd_device_running", "Executions on the device now", Gauge,
                      [](Device d) { return Sample(d.gate().running()); }),
            PerDevice("nnd_device_waiting", "Executions in the device's queue now", Gauge,
                      [](Device d) { return Sample(d.gate().waiting()); }),
            PerDevice("nnd_compilations_total", "Compilations, less cache hits", Counter,
                      [](Device d) { return Sample(d.compilations); }),
            PerDevice("nnd_executions_total", "Executions", Counter,
                      [](Device d) { return Sample(d.usage.executions); }),
            PerDevice("nnd_execution_failures_total", "Executions that failed", Counter,
                      [](Device d) { return Sample(d.usage.failures); }),
            PerDevice("nnd_fallbacks_total", "Times that work was taken away from the device",
                      Counter, [](Device d) { return Sample(d.fallbacks); }),
            PerDevice("nnd_queued_seconds_total", "Time spent waiting for the device", Counter,
                      [](Device d) { return Sample(Seconds(d.usage.queued_ns)); }),
            PerDevice("nnd_running_seconds_total", "Time spent on the device", Counter,
                      [](Device d) { return Sample(Seconds(d.usage.running_ns)); }),
            PerDevice("nnd_execution_seconds", "Latency of executions, queueing included",
                      Histogram, [](Device d) { return Sample(d.latency); })};
  }

 private:
  MetricFamily PerDevice(const char* name, const char* help, MetricType type,
                         ClientMetric (*sample)(const ManagedDevice&)) const {
    MetricFamily family{name, help, type, {}};
    for (const auto& device : context_.devices.All()) {
      family.metric.emplace_back(sample(*device)).label = {{"device", device->name()}};
    }
    return family;
  }

  const ServiceContext& context_;
  const ipc::Endpoint& endpoint_;
};

struct Server {
  std::shared_ptr<Collector> collector;
  prometheus::Exposer exposer;
};

}  // namespace

Result<std::shared_ptr<void>> ServeMetrics(const std::string& address,
                                           const ServiceContext& context,
                                           const ipc::Endpoint& endpoint) {
  try {
    const std::vector<std::string> options{"listening_ports",    address, "num_threads", "2",
                                           "request_timeout_ms", "2000"};
    const std::shared_ptr<Server> server(
        new Server{std::make_shared<Collector>(context, endpoint), prometheus::Exposer(options)});
    server->exposer.RegisterCollectable(server->collector);
    return std::shared_ptr<void>(server);
  } catch (const std::exception&) {
    return OpFailed(
        "cannot listen at daemon.metrics_address \"{}\": it is in use, or not this machine's",
        address);
  }
}

}  // namespace nnd::daemon
