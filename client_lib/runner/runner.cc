#include "nnd/runner.h"

#include <algorithm>

#include "client_lib/runner/argument_store.h"
#include "client_lib/runner/loaded_model_impl.h"
#include "client_lib/runner/past_store.h"
#include "client_lib/runner/started_run.h"
#include "client_lib/runtime/timeouts.h"
#include "core/base/errors.h"
#include "core/base/wait_limit.h"

namespace nnd {

class Runner::Impl {
 public:
  explicit Impl(LoadedModel source)
      : model(std::move(source)),
        execution(model.compilation(), {.loop_timeout_ns = kNoLoopTimeout}),
        arguments(model, execution),
        past(model.impl().past, execution) {}

  /// Its parts may be half changed, so it must not even be destroyed.
  bool lost() const { return started && started->lost(); }

  Status CheckIdle() const {
    if (!started || started->ended()) return {};
    if (!lost()) return BadState("the runner is running");
    return Fail(Code::kDeadObject, "the runner was running when this process was forked");
  }

  Result<size_t> IdleInput(PortKey input) const {
    NND_TRY(CheckIdle());
    return model.InputIndex(input);
  }

  Result<size_t> IdleOutput(PortKey output) const {
    NND_TRY(CheckIdle());
    return model.OutputIndex(output);
  }

  Status Bind() {
    NND_TRY(arguments.Bind());
    return past.Bind(arguments.batch());
  }

  Status Compute(Deadline deadline) {
    bool may_retry = model.compilation().options().devices.empty();
    while (true) {
      NND_TRY(Bind());
      execution.options().timeout_ns =
          deadline.never() ? 0 : std::max<uint64_t>(deadline.remaining_ns(), 1);
      Status status = execution.Compute();
      if (status.ok()) return past.Accept();
      if (execution.outputs_abandoned()) past.Abandon();
      if (execution.outputs_abandoned() && arguments.AbandonOutputs()) {
        // The driver is now known to have hung, so the CPU takes over.
        const bool wanted = !IsMissedDeadline(status.code()) && status.code() != Code::kCancelled;
        if (wanted && std::exchange(may_retry, false)) continue;
      }
      if (status.code() != Code::kOutputInsufficientSize) return status;
      NND_ASSIGN(const bool grown, past.Grow());
      NND_TRY(arguments.GrowOutputs(grown ? Status() : std::move(status)));
    }
  }

  Status Run(Deadline deadline) {
    Status status = Compute(deadline);
    succeeded = status.ok();
    succeeded ? arguments.Accept() : past.Reject();
    return status;
  }

  const LoadedModel model;
  Execution execution;
  ArgumentStore arguments;
  PastStore past;
  bool succeeded = false;
  /// Last, since its thread uses the rest.
  std::unique_ptr<StartedRun> started;
};

Runner::Runner(const LoadedModel& model) : impl_(std::make_unique<Impl>(model)) {}

Runner::Runner(Runner&&) noexcept = default;

Runner& Runner::operator=(Runner&& other) noexcept {
  Runner old(std::move(other));
  impl_.swap(old.impl_);
  return *this;
}

Runner::~Runner() {
  if (impl_ && impl_->lost()) std::ignore = impl_.release();
}

const LoadedModel& Runner::model() const { return impl_->model; }

Status Runner::SetInput(PortKey input, const ArrayView& array) {
  NND_ASSIGN(const size_t index, impl_->IdleInput(input));
  return impl_->arguments.SetInput(index, array);
}

Status Runner::SetInputs(std::span<const ArrayView> arrays) {
  NND_TRY(impl_->CheckIdle());
  if (const size_t expected = model().inputs().size(); arrays.size() != expected) {
    return BadData("there are {} inputs, expected {}", arrays.size(), expected);
  }
  return impl_->arguments.SetInputs(arrays);
}

Result<std::span<std::byte>> Runner::InputBytes(PortKey input, const Shape& shape) {
  NND_ASSIGN(const size_t index, impl_->IdleInput(input));
  return impl_->arguments.InputBytes(index, shape);
}

Status Runner::SetInput(PortKey input, const MemoryRegion& region, const Shape& shape) {
  NND_ASSIGN(const size_t index, impl_->IdleInput(input));
  return impl_->arguments.SetInput(index, region, shape);
}

Status Runner::SetOutput(PortKey output, const MemoryRegion& region) {
  NND_ASSIGN(const size_t index, impl_->IdleOutput(output));
  return impl_->arguments.SetOutput(index, region);
}

Status Runner::UnsetOutput(PortKey output) {
  NND_ASSIGN(const size_t index, impl_->IdleOutput(output));
  return impl_->arguments.SetOutput(index, std::nullopt);
}

Status Runner::Run(const RunOptions& options) {
  NND_TRY(impl_->CheckIdle());
  impl_->started.reset();
  impl_->succeeded = false;
  const Deadline deadline = DeadlineFor(options.timeout_ns);
  if (!options.stop.stop_possible()) return impl_->Run(deadline);
  const auto check = [&] { return options.stop.stop_requested() ? Cancelled() : Status(); };
  NND_TRY(check());
  const WaitLimit limit({}, std::cref(check));
  return impl_->Run(deadline);
}

Result<Event> Runner::Start(std::span<const Event> dependencies, const RunOptions& options) {
  NND_TRY(impl_->CheckIdle());
  impl_->started.reset();
  impl_->succeeded = false;
  NND_TRY(impl_->arguments.Bind());
  const Deadline deadline = DeadlineFor(options.timeout_ns);
  NND_ASSIGN(impl_->started,
             StartedRun::Start({{dependencies.begin(), dependencies.end()},
                                deadline,
                                options.stop,
                                [impl = impl_.get(), deadline] { return impl->Run(deadline); }}));
  return impl_->started->event();
}

Status Runner::Wait() {
  if (!impl_->started) return BadState("no run has been started");
  return impl_->lost() ? impl_->CheckIdle() : impl_->started->Wait();
}

std::span<const ArrayView> Runner::outputs() const {
  if (!impl_->CheckIdle().ok() || !impl_->succeeded) return {};
  return impl_->arguments.results();
}

Result<ArrayView> Runner::Output(PortKey output) const {
  NND_ASSIGN(const size_t index, impl_->IdleOutput(output));
  if (!impl_->succeeded) return BadState("there are no outputs until a run has succeeded");
  return outputs()[index];
}

std::shared_ptr<std::byte> Runner::LendOutput(size_t index) {
  if (index >= outputs().size()) return nullptr;
  const std::shared_ptr<const Loan> loan = impl_->arguments.Lend(index);
  return loan ? std::shared_ptr<std::byte>(loan, loan->bytes().data()) : nullptr;
}

Status Runner::ResetState() {
  NND_TRY(impl_->CheckIdle());
  impl_->arguments.ResetState();
  impl_->past.Reset();
  return {};
}

Result<uint64_t> Runner::StateLength() const {
  NND_TRY(impl_->CheckIdle());
  return impl_->past.length();
}

Status Runner::TruncateState(uint64_t length) {
  if (length == 0) return ResetState();
  NND_ASSIGN(const uint64_t now, StateLength());
  if (length < now && !model().initial_state().empty()) {
    return BadState("the state cannot be cut, as part of it has a fixed shape");
  }
  return impl_->past.Truncate(length);
}

}  // namespace nnd
