#include "daemon/drivers/remote_model.h"

#include <algorithm>
#include <chrono>

#include "core/base/errors.h"
#include "core/graph/operand_size.h"
#include "core/memory/dma_buf_access.h"
#include "core/memory/fence.h"
#include "core/ops/validate.h"

namespace nnd::daemon {
namespace {

constexpr uint64_t kCancelCheckNs = 20'000'000;

}  // namespace

Status CheckOutputShapes(const Graph& graph, const DeviceInfo& device,
                         std::span<const Argument> outputs, std::span<const OutputShape> shapes) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Operand& operand = graph.main().output(i);
    const auto& [shape, sufficient] = shapes[i];
    if (!shape.CompatibleWith(operand.shape)) {
      return OpFailed("driver {} gave output {} the shape {}, expected {}", device.name, i,
                      ToString(shape), ToString(operand.shape));
    }
    if (outputs[i].omitted || outputs[i].device_buffer != nullptr) continue;
    const std::optional<uint64_t> bytes =
        TensorBytes(BytesPerElement(graph, operand.type, device.extensions), shape);
    if (bytes && sufficient != (*bytes <= outputs[i].size_bytes)) {
      return OpFailed("driver {} said that output {}, of shape {}, {} {} bytes", device.name, i,
                      ToString(shape), sufficient ? "fits" : "does not fit", outputs[i].size_bytes);
    }
  }
  return {};
}

RemoteModel::RemoteModel(std::shared_ptr<RemoteDevice> device, std::shared_ptr<const Graph> graph,
                         PrepareOptions options, Preparation preparation)
    : device_(std::move(device)),
      graph_(std::move(graph)),
      options_(std::move(options)),
      preparation_(std::make_shared<const Preparation>(std::move(preparation))) {
  options_.deadline = {};
  options_.control = nullptr;
  options_.cache = {};
}

RemoteModel::Bound RemoteModel::PrepareAgain() const {
  // What has returned under this name may be another version, or another driver altogether.
  const DeviceInfo info = device_->Describe();
  NND_ASSIGN(const FeatureLevel level, ValidateGraph(*graph_));
  std::vector<Support> answers{{false, "its feature level is too low"}};
  if (level <= info.feature_level) {
    NND_ASSIGN(answers, device_->GetSupportedOperations(*graph_));
  }
  for (const Support& answer : answers) {
    if (answer.supported) continue;
    return Fail(Code::kUnavailableDevice, "driver {} no longer supports the model: {}", info.name,
                answer.reason);
  }
  NND_ASSIGN(const auto twin, device_->settings_.prepare_again(*device_, graph_, options_));
  return static_cast<const RemoteModel&>(*twin).preparation_;
}

RemoteModel::Bound RemoteModel::Bind(const Request& request) const {
  std::unique_lock lock(mutex_);
  const auto is_current = [](const Preparation* preparation) {
    return preparation != nullptr && preparation->link->connection->alive();
  };
  if (is_current(preparation_.get())) return preparation_;
  const auto is_ready = [](const std::shared_future<Bound>& future, uint64_t wait_ns) {
    return future.wait_for(std::chrono::nanoseconds(wait_ns)) == std::future_status::ready;
  };
  if (next_preparation_.valid() && is_ready(next_preparation_, 0)) {
    const Bound finished = std::exchange(next_preparation_, {}).get();
    if (finished.ok() && is_current(finished->get())) return preparation_ = *finished;
  }
  if (!next_preparation_.valid()) {
    NND_TRY(device_->CheckUsable(*device_->link()));
    next_preparation_ = std::async(std::launch::async, [this] { return PrepareAgain(); });
  }
  const std::shared_future<Bound> next = next_preparation_;
  lock.unlock();
  while (!is_ready(next, std::min(kCancelCheckNs, request.deadline.remaining_ns()))) {
    NND_TRY(request.Checkpoint());
  }
  return next.get();
}

std::unique_ptr<Staging> RemoteModel::TakeStaging() const {
  const std::scoped_lock lock(mutex_);
  if (auto staging = idle_stagings_.Take()) return *std::move(staging);
  return std::make_unique<Staging>();
}

Status RemoteModel::Run(const Preparation& preparation, const Request& request,
                        const Request& staged, Outcome& outcome) const {
  const DriverLink& link = *preparation.link;
  const uint64_t timeout_ns = device_->settings_.timeout_ns;
  Deadline due = Deadline::After(timeout_ns);
  Request opened = request;
  ipc::RemoteExecution execution(*link.connection);
  const ipc::IfBusy if_busy = HasDmaBuf(staged) ? ipc::IfBusy::kDecline : ipc::IfBusy::kWait;
  Status status = execution.Start(preparation.object.id(), staged, ipc::Wake::kFutex,
                                  due.OrEarlier(request.deadline), if_busy);
  // Lost device memory and failed fences are not the driver's fault.
  bool sound_request = status.ok();
  if (status.ok()) {
    // The watchdog starts once the fences open. If one fails, the driver sees that too.
    sound_request = OpenFences(opened).ok();
    if (!request.wait_fences.empty()) due = Deadline::After(timeout_ns);
    status = execution.Finish(outcome, due.OrEarlier(opened.deadline), request.control);
  }
  if (outcome.outputs_abandoned) {
    device_->settings_.quarantine->Add(preparation.link, std::move(execution), request.outputs,
                                       due);
    device_->on_change_();
  }
  if (status.ok() || status.code() == Code::kOutputInsufficientSize) {
    const Status checked =
        CheckOutputShapes(*graph_, link.info, request.outputs, outcome.output_shapes);
    if (!checked.ok()) return device_->NoteError(link, options_.uid, checked);
    device_->NoteGoodExecution(options_.uid);
    return status;
  }
  if (IsMissedDeadline(status.code()) && due.passed() && !opened.deadline.passed()) {
    return device_->NoteTimeout(link);
  }
  if (!sound_request && status.code() == Code::kOpFailed) return status;
  return device_->NoteError(link, options_.uid, std::move(status));
}

Status RemoteModel::Execute(const Request& request, Outcome& outcome) const {
  NND_ASSIGN(const auto preparation, Bind(request));
  const DeviceInfo& info = preparation->link->info;
  NND_TRY(device_->CheckUsable(*preparation->link));
  Request shown = request;
  std::unique_ptr<Staging> staging = Staging::NeededFor(request) ? TakeStaging() : nullptr;
  // Inputs cannot be copied before their fences have opened.
  if (staging || !info.takes_fences) NND_TRY(OpenFences(shown));
  Request staged = shown;
  if (staging) {
    NND_ASSIGN(staged, staging->Stage(shown, info.alignment_bytes, options_.account));
  }

  outcome.outputs_abandoned = false;
  Status status = Run(*preparation, shown, staged, outcome);
  if (outcome.outputs_abandoned) {
    // The staging memory is dropped, so only what was shown as it lies is still at risk.
    outcome.outputs_abandoned = std::ranges::any_of(request.outputs, &Argument::pool);
    return status;
  }
  for (size_t i = 0; staging && status.ok() && i < request.outputs.size(); ++i) {
    const auto bytes =
        TensorBytes(BytesPerElement(*graph_, graph_->main().output(i).type, info.extensions),
                    outcome.output_shapes[i].shape);
    staging->Deliver(request, i, bytes.value_or(request.outputs[i].size_bytes));
  }
  const std::scoped_lock lock(mutex_);
  if (staging) idle_stagings_.Put(std::move(staging));
  if (status.code() == Code::kDeadObject && preparation_ == preparation) preparation_.reset();
  return status;
}

}  // namespace nnd::daemon
