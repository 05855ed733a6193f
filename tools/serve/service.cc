#include "tools/serve/service.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace nnd::serve {

struct Service::Meters {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& requests = prometheus::BuildCounter()
                                                          .Name("nnd_serve_requests_total")
                                                          .Help("Inference requests, by result")
                                                          .Register(registry);
  prometheus::Family<prometheus::Histogram>& seconds = prometheus::BuildHistogram()
                                                           .Name("nnd_serve_request_seconds")
                                                           .Help("Time to answer with success")
                                                           .Register(registry);
  prometheus::Gauge& running = prometheus::BuildGauge()
                                   .Name("nnd_serve_requests_running")
                                   .Help("Inference requests in progress")
                                   .Register(registry)
                                   .Add({});
  const prometheus::Histogram::BucketBoundaries bounds{1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03,
                                                       0.1,  0.3,  1,    3,    10};
};

Service::Service(const ModelFolder& models, uint32_t max_requests)
    : models_(models), max_requests_(max_requests), meters_(std::make_unique<Meters>()) {}

Service::~Service() = default;

void Service::AskIfReady(Scope scope, DaemonProbe::Answer answer) {
  if (!open_) return answer(Fail(Code::kUnavailableDevice, "it is starting or stopping"));
  const Status models = scope == Scope::kServer ? models_.CheckFirstModels() : Status();
  if (!models.ok()) return answer(models);
  daemon_.Ask(std::move(answer));
}

Status Service::Infer(const InferRequest& request, const OutputSink& sink) {
  const uint64_t start_ns = NowNs();
  const auto model = models_.Find(request.model, request.version);
  Status status = model.status();
  if (status.code() == kNotFound && !open_) {
    status = Fail(Code::kUnavailableDevice, "the server is not ready");
  }
  if (model.ok()) {
    const bool admitted = ++running_ <= max_requests_;
    const std::unique_ptr<Service, void (*)(Service*)> leave(
        this, [](Service* self) { --self->running_; });
    status = admitted ? (*model)->Infer(request, sink) : Busy();
  }
  const std::string label = model.ok() ? request.model : "";
  CountResult(label, status);
  if (status.ok()) {
    meters_->seconds.Add({{"model", label}}, meters_->bounds)
        .Observe(static_cast<double>(NowNs() - start_ns) / 1e9);
  }
  return status;
}

Status Service::Busy() const {
  return Fail(Code::kResourceExhaustedTransient, "the server is busy with its --max-requests of {}",
              max_requests_);
}

void Service::CountRefusal(const InferRequest& request, const Status& status) {
  CountResult(models_.Find(request.model, request.version).ok() ? request.model : "", status);
}

/// Only the folder's own names become labels, so that callers cannot make up series.
void Service::CountResult(const std::string& label, const Status& status) {
  const std::string_view result = status.code() == kNotFound ? "NOT_FOUND"
                                  : status.ok()              ? "OK"
                                                             : Name(status.code());
  meters_->requests.Add({{"model", label}, {"result", std::string(result)}}).Increment();
}

std::string Service::Metrics() const {
  meters_->running.Set(running_);
  return prometheus::TextSerializer().Serialize(meters_->registry.Collect());
}

}  // namespace nnd::serve
