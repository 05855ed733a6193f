#include <algorithm>

#include "client_lib/runtime/background.h"
#include "client_lib/runtime/event_impl.h"
#include "client_lib/runtime/pending_run.h"
#include "client_lib/runtime/timeouts.h"
#include "core/base/errors.h"

namespace nnd {
namespace {

using Kind = Binding::Kind;

/// One input or output of an execution.
struct Port {
  bool is_input;
  size_t index;

  std::string name() const { return fmt::format("{} {}", is_input ? "input" : "output", index); }
};

Status CheckLength(const Binding& binding, bool allow_padding) {
  if (ElementBytes(binding.type) == 0 || !binding.shape.known()) return {};
  const uint64_t needed = SizeBytes(binding.type, binding.shape);
  if (binding.bytes.size() == needed || (allow_padding && binding.bytes.size() > needed)) return {};
  return BadData("it has {} bytes, but {} {} takes {}", binding.bytes.size(), Name(binding.type),
                 ToString(binding.shape), needed);
}

Status FillShape(Binding& binding, const Shape& given) {
  if (!given.CompatibleWith(binding.shape)) {
    return BadData("it has shape {}, expected {}", ToString(given), ToString(binding.shape));
  }
  if (binding.shape.known()) return {};
  binding.shape = binding.shape.FilledFrom(given);
  return Shape::Checked(binding.shape.dims()).status();
}

Status PlaceInMemory(Binding& binding, const Compilation& compilation, Port port,
                     const MemoryRegion& region) {
  const Memory::Impl& memory = region.memory.impl();
  binding.memory = region.memory;
  if (memory.device) {
    binding.kind = Kind::kDevice;
    if (region.offset != 0 || region.size_bytes != 0) {
      return BadData("device memory is bound with offset and length 0");
    }
    if (!memory.device->Plays(compilation, port.is_input, port.index)) {
      return BadData("the device memory was not described for this role");
    }
    return FillShape(binding, memory.device->described_shape());
  }
  const std::span<std::byte> bytes = memory.bytes();
  if (region.offset > bytes.size() || region.size_bytes > bytes.size() - region.offset) {
    return BadData("{} bytes at offset {} do not fit a memory of {}", region.size_bytes,
                   region.offset, bytes.size());
  }
  if (!port.is_input && memory.protection == Protection::kReadOnly) {
    return BadData("the memory is read-only");
  }
  binding.bytes = bytes.subspan(region.offset, region.size_bytes);
  const size_t alignment = ElementBytes(binding.type) != 0 ? ElementBytes(binding.type) : 8;
  const bool aligned = reinterpret_cast<uintptr_t>(binding.bytes.data()) % alignment == 0;
  // The daemon copies what is not aligned in a dma-buf, as only it can limit the wait for a device.
  if (memory.pool && (aligned || memory.pool->is_dma_buf())) binding.kind = Kind::kInPlace;
  return {};
}

/// Completes `binding`, which has its operand's type and shape. `region` may be null.
Status Complete(Binding& binding, const Execution::Impl& execution, Port port, const Shape& shape,
                const MemoryRegion* region) {
  if (binding.kind == Kind::kOmitted) return {};
  NND_TRY(FillShape(binding, shape));
  if (port.is_input && !binding.shape.known()) {
    return BadData("its shape {} is not fully known", ToString(binding.shape));
  }
  if (region != nullptr) NND_TRY(PlaceInMemory(binding, execution.compilation, port, *region));
  if (binding.kind == Kind::kDevice) return {};
  return CheckLength(binding, execution.options.allow_padding);
}

Status Bind(Execution::Impl& execution, Port port, Binding binding, const Shape& shape,
            const MemoryRegion* region = nullptr) {
  if (execution.running.held()) return BadState("the execution is running");
  const Subgraph& main = execution.compilation.model().graph().main();
  const std::vector<uint32_t>& operands = port.is_input ? main.inputs : main.outputs;
  if (port.index >= operands.size()) {
    return BadData("there is no {} of {}", port.name(), operands.size());
  }
  const Operand& operand = main.operands[operands[port.index]];
  binding.type = operand.type;
  binding.shape = operand.shape;
  if (const Status status = Complete(binding, execution, port, shape, region); !status.ok()) {
    return status.Within(port.name());
  }
  execution.bindings[port.index + (port.is_input ? 0 : execution.input_count)] = std::move(binding);
  return {};
}

Status RunNow(Execution::Impl& execution) {
  NND_TRY(execution.CheckBound());
  const Deadline deadline = DeadlineFor(execution.options.timeout_ns);
  for (bool retried = false;; retried = true) {
    PendingRun pending(execution, deadline);
    Status status = pending.Submit(ipc::Wake::kFutex);
    if (status.ok()) status = pending.Finish();
    if (status.ok() || retried || !pending.deserves_retry()) return status;
  }
}

Status CheckOutputShapesKnown(const Execution::Impl& execution) {
  for (size_t i = 0; i < execution.outputs().size(); ++i) {
    const Binding& output = execution.outputs()[i];
    if (output.kind != Kind::kOmitted && !output.shape.known()) {
      return BadData("a fenced run needs known output shapes, but output {} has {}", i,
                     ToString(output.shape));
    }
  }
  return {};
}

/// Refuses at once what is known to fail, and leaves the rest to the library's thread.
Result<Event> RunLater(const std::shared_ptr<Execution::Impl>& execution, bool fenced,
                       std::span<const Event> dependencies, uint64_t timeout_after_ns) {
  NND_TRY(execution->CheckBound());
  FencePair fence;
  if (fenced) {
    NND_TRY(CheckOutputShapesKnown(*execution));
    NND_ASSIGN(fence, CreateFence());
  }
  const Event event(std::make_shared<Event::Impl>(std::move(fence)));
  BackgroundRun run{execution,
                    DeadlineFor(execution->options.timeout_ns),
                    {dependencies.begin(), dependencies.end()},
                    timeout_after_ns,
                    event};
  NND_TRY(DropHappened(run.dependencies));
  for (const Binding& input : execution->inputs()) {
    if (input.kind == Kind::kDevice && run.dependencies.empty()) {
      NND_TRY(input.device().ForReading().status());
    }
  }
  NND_TRY(RunInBackground(std::move(run)));
  return event;
}

Result<Event> StartLater(const std::shared_ptr<Execution::Impl>& execution, bool fenced,
                         std::span<const Event> dependencies, uint64_t timeout_after_ns) {
  NND_TRY(execution->Begin());
  Result<Event> event = RunLater(execution, fenced, dependencies, timeout_after_ns);
  if (!event.ok()) return execution->End(std::move(event).status());
  return event;
}

}  // namespace

class Burst::Impl {
 public:
  const Compilation compilation;
  ipc::ProcessLock busy;
};

Burst::Burst(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Burst::Burst(Burst&&) noexcept = default;
Burst& Burst::operator=(Burst&&) noexcept = default;
Burst::~Burst() = default;

Result<Burst> Burst::Create(const Compilation& compilation) {
  return Burst(std::unique_ptr<Impl>(new Impl{compilation}));
}

Execution::Impl::Impl(const Compilation& source, ExecutionOptions settings)
    : compilation(source),
      input_count(source.model().graph().main().inputs.size()),
      options(std::move(settings)),
      bindings(input_count + source.model().graph().main().outputs.size()),
      arguments(bindings.size()),
      output_shapes(bindings.size() - input_count) {}

Status Execution::Impl::Begin() {
  if (!running.try_lock()) return BadState("the execution is running");
  started.store(true, std::memory_order_relaxed);
  has_shapes = outputs_abandoned = false;
  timing.reset();
  return {};
}

Status Execution::Impl::CheckBound() const {
  const size_t index =
      std::ranges::find(bindings, Kind::kUnbound, &Binding::kind) - bindings.begin();
  if (index == bindings.size()) return {};
  const Port port = index < input_count ? Port{true, index} : Port{false, index - input_count};
  return BadData("{} is not bound", port.name());
}

Status Execution::Impl::End(Status status) {
  has_shapes = status.ok() || status.code() == Code::kOutputInsufficientSize;
  for (const Binding& output : outputs()) {
    if (output.kind == Kind::kDevice && !status.ok()) output.device().MarkUnwritten();
  }
  running.unlock();
  return status;
}

Execution::Execution(const Compilation& compilation, ExecutionOptions options)
    : impl_(std::make_shared<Impl>(compilation, std::move(options))) {}

ExecutionOptions& Execution::options() { return impl_->options; }

Status Execution::SetInput(size_t index, std::span<const std::byte> bytes, const Shape& shape) {
  const std::span unwritten(const_cast<std::byte*>(bytes.data()), bytes.size());
  return Bind(*impl_, {true, index}, {.kind = Kind::kStaged, .bytes = unwritten}, shape);
}

Status Execution::SetOutput(size_t index, std::span<std::byte> bytes, const Shape& shape) {
  return Bind(*impl_, {false, index}, {.kind = Kind::kStaged, .bytes = bytes}, shape);
}

Status Execution::SetInput(size_t index, const MemoryRegion& region, const Shape& shape) {
  return Bind(*impl_, {true, index}, {.kind = Kind::kStaged}, shape, &region);
}

Status Execution::SetOutput(size_t index, const MemoryRegion& region, const Shape& shape) {
  return Bind(*impl_, {false, index}, {.kind = Kind::kStaged}, shape, &region);
}

Status Execution::OmitInput(size_t index) {
  return Bind(*impl_, {true, index}, {.kind = Kind::kOmitted}, {});
}

Status Execution::OmitOutput(size_t index) {
  return Bind(*impl_, {false, index}, {.kind = Kind::kOmitted}, {});
}

Status Execution::Compute() {
  // Another thread may free the execution while it runs.
  const std::shared_ptr<Impl> impl = impl_;
  NND_TRY(impl->Begin());
  return impl->End(RunNow(*impl));
}

Status Execution::Compute(Burst& burst) {
  if (burst.impl().compilation != impl_->compilation) {
    return BadData("the burst belongs to another compilation");
  }
  const std::unique_lock lock(burst.impl().busy, std::try_to_lock);
  return lock.owns_lock() ? Compute() : BadState("the burst is busy");
}

Result<Event> Execution::Start() { return StartLater(impl_, /*fenced=*/false, {}, 0); }

Result<Event> Execution::StartAfter(std::span<const Event> dependencies,
                                    uint64_t timeout_after_ns) {
  return StartLater(impl_, /*fenced=*/true, dependencies, timeout_after_ns);
}

bool Execution::started() const { return impl_->started.load(std::memory_order_relaxed); }

bool Execution::running() const { return impl_->running.held(); }

std::span<const OutputShape> Execution::output_shapes() const {
  if (running() || !impl_->has_shapes) return {};
  return impl_->output_shapes;
}

bool Execution::outputs_abandoned() const { return !running() && impl_->outputs_abandoned; }

Result<Timing> Execution::timing() const {
  if (running() || !impl_->timing) {
    return BadState("the execution is unmeasured, has not ended, or failed");
  }
  return *impl_->timing;
}

}  // namespace nnd
