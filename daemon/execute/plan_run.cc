#include "daemon/execute/plan_run.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/memory/dma_buf_access.h"
#include "core/memory/fence.h"
#include "daemon/execute/placed_buffer.h"

namespace nnd::daemon {
namespace {

/// A driver writes outputs up to this size to a copy, so that if it hangs they can still be given
/// to the CPU.
constexpr uint64_t kMaxShieldedBytes = 64 << 10;
constexpr const char* kPoolName = "nnd-steps";

Workspace::Frame MakeFrame(const Routine& routine) {
  Workspace::Frame frame;
  for (const StepTensor& tensor : routine.tensors) {
    frame.values.push_back({.data = const_cast<std::byte*>(tensor.value.data()),
                            .size_bytes = tensor.value.size(),
                            .shape = tensor.shape,
                            .omitted = tensor.lifetime == Lifetime::kOmitted,
                            .pool = tensor.value.pool()});
    frame.in_cell.push_back(tensor.lifetime == Lifetime::kTemporary);
  }
  return frame;
}

Result<std::unique_ptr<Workspace>> MakeWorkspace(const Plan& plan,
                                                 const std::shared_ptr<MemoryAccount>& account) {
  auto workspace = std::make_unique<Workspace>();
  uint64_t total_bytes = 0;
  for (const uint64_t bytes : plan.cell_bytes) {
    workspace->cells.push_back({.offset = total_bytes, .size_bytes = bytes});
    total_bytes = std::min(total_bytes + bytes, kImpossibleBytes);
  }
  if (total_bytes > 0) {
    NND_ASSIGN(const auto pool, Pool::Create(kPoolName, total_bytes, account));
    for (Workspace::Cell& cell : workspace->cells) cell.pool = pool;
  }
  for (const Routine& routine : plan.routines) workspace->frames.push_back(MakeFrame(routine));
  return workspace;
}

}  // namespace

PlanRun::PlanRun(const Plan& plan, const DeviceSet& device_set, const Request& request,
                 Outcome& outcome, Stopwatch* stopwatch)
    : plan_(plan),
      device_set_(device_set),
      request_(request),
      outcome_(outcome),
      stopwatch_(stopwatch),
      has_dma_buf_(HasDmaBuf(request)) {
  if (stopwatch != nullptr) request_.observer = stopwatch;
}

PlanRun::~PlanRun() {
  if (!workspace_ || abandoned_) return;
  const std::scoped_lock lock(plan_.mutex);
  plan_.idle_workspaces.Put(std::move(workspace_));
}

Status PlanRun::TakeWorkspace() {
  {
    const std::scoped_lock lock(plan_.mutex);
    workspace_ = plan_.idle_workspaces.Take().value_or(nullptr);
    if (workspace_) return {};
  }
  NND_ASSIGN(workspace_, MakeWorkspace(plan_, device_set_.options().account));
  return {};
}

Status PlanRun::Run() {
  // A device that runs the whole plan can wait for the fences itself, unless access to a dma-buf
  // has to begin after them.
  if (plan_.sole_device() == nullptr || has_dma_buf_) NND_TRY(OpenFences(request_));
  NND_TRY(TakeWorkspace());
  const Scope main = ScopeOf(0);
  NND_TRY(BindOutputs(main));
  NND_TRY(BindInputs(main));
  const Status status = RunRoutine(main);
  return status.ok() ? DeliverOutputs(main) : status;
}

Status PlanRun::Provide(const Scope& scope, uint32_t tensor, uint64_t min_bytes) {
  const StepTensor& declared = scope.routine.tensors[tensor];
  Workspace::Cell& cell = workspace_->cells[declared.cell];
  Argument& value = scope.frame.values[tensor];
  const bool sized = declared.IsSized(value.shape);
  const uint64_t bytes =
      RoundUp(std::max<uint64_t>(sized ? declared.BytesOf(value.shape) : min_bytes, 1),
              plan_.padding_bytes);
  if (cell.size_bytes < bytes) {
    NND_ASSIGN(auto pool, Pool::Create(kPoolName, bytes, device_set_.options().account));
    cell = {.pool = std::move(pool), .size_bytes = bytes};
  }
  value = {.data = cell.pool->data() + cell.offset,
           .size_bytes = sized ? bytes : cell.size_bytes,
           .shape = value.shape,
           .pool = cell.pool.get()};
  return {};
}

Status PlanRun::BindInputs(const Scope& main) {
  for (uint32_t tensor = 0; tensor < main.routine.input_count; ++tensor) {
    Argument& value = main.frame.values[tensor] = request_.inputs[tensor];
    DeviceBuffer* const buffer = value.device_buffer;
    const StepTensor& declared = main.routine.tensors[tensor];
    if (buffer == nullptr || !declared.needed) continue;
    value.device_buffer = PlacedBuffer::Unwrap(*buffer, plan_.sole_drivers[tensor]);
    if (value.device_buffer != nullptr) continue;
    if (!declared.IsSized(value.shape)) return OpFailed("input {} cannot leave its device", tensor);
    NND_TRY(OpenFences(request_));
    NND_TRY(Provide(main, tensor));
    NND_TRY(buffer->CopyTo({value.data, declared.BytesOf(value.shape)}));
  }
  return {};
}

Status PlanRun::BindOutputs(const Scope& main) {
  Status status;
  for (size_t index = 0; index < main.routine.output_count; ++index) {
    const size_t tensor = main.routine.input_count + index;
    const StepTensor& declared = main.routine.tensors[tensor];
    Argument& value = main.frame.values[tensor] = request_.outputs[index];
    if (!value.shape.CompatibleWith(declared.shape)) {
      return OpFailed("output {} has shape {}, but is bound as {}", index, ToString(declared.shape),
                      ToString(value.shape));
    }
    if (!value.shape.known()) value.shape = value.shape.FilledFrom(declared.shape);
    outcome_.output_shapes[index] = {value.shape};
    if (device_set_.falls_back() && value.size_bytes <= kMaxShieldedBytes) value.pool = nullptr;
    bool in_cell = false;
    if (value.omitted) {
      in_cell = declared.needed;
    } else if (value.device_buffer != nullptr) {
      value.device_buffer = PlacedBuffer::Unwrap(*value.device_buffer, plan_.sole_drivers[tensor]);
      in_cell = value.device_buffer == nullptr;
    } else if (declared.IsSized(value.shape) && declared.BytesOf(value.shape) > value.size_bytes) {
      outcome_.output_shapes[index].sufficient = false;
      status = Fail(Code::kOutputInsufficientSize, "output {} needs {} bytes, but has {}", index,
                    declared.BytesOf(value.shape), value.size_bytes);
    }
    main.frame.in_cell[tensor] = in_cell;
  }
  return status;
}

Status PlanRun::DeliverOutputs(const Scope& main) {
  for (size_t index = 0; index < main.routine.output_count; ++index) {
    const size_t tensor = main.routine.input_count + index;
    const Argument& value = main.frame.values[tensor];
    outcome_.output_shapes[index] = {value.shape};
    DeviceBuffer* const buffer = request_.outputs[index].device_buffer;
    if (buffer == nullptr || !main.frame.in_cell[tensor]) continue;
    const StepTensor& declared = main.routine.tensors[tensor];
    if (!declared.IsSized(value.shape)) return OpFailed("output {} cannot reach its device", index);
    NND_TRY(buffer->CopyFrom({value.data, declared.BytesOf(value.shape)}, value.shape));
  }
  return {};
}

const Pool* PlanRun::DmaBufOf(const Argument& value) const {
  if (!has_dma_buf_) return nullptr;
  for (const std::span<const Argument> arguments : {request_.inputs, request_.outputs}) {
    for (const Argument& argument : arguments) {
      if (argument.data == value.data && IsInDmaBuf(argument)) return argument.pool;
    }
  }
  return nullptr;
}

Status PlanRun::AwaitDmaBufs() const {
  DmaBufAccess access;
  for (const Argument& input : request_.inputs) access.AddForPeer(input.pool, Access::kRead);
  for (const Argument& output : request_.outputs)
    access.AddForPeer(output.pool, Access::kReadWrite);
  return access.Begin(request_.deadline, request_.control);
}

Result<bool> PlanRun::ReadCondition(const Argument& condition) const {
  if (condition.omitted) return BadData("the condition of an IF is omitted");
  DmaBufAccess access;
  access.Add(DmaBufOf(condition), Access::kRead);
  NND_TRY(access.Begin(request_.deadline, request_.control));
  const bool holds = *condition.data != std::byte{0};
  NND_TRY(access.End());
  return holds;
}

Status PlanRun::CopyValue(const Argument& source, const Argument& target,
                          uint64_t size_bytes) const {
  DmaBufAccess access;
  access.Add(DmaBufOf(source), Access::kRead);
  access.Add(DmaBufOf(target), Access::kReadWrite);
  NND_TRY(access.Begin(request_.deadline, request_.control));
  std::copy_n(source.data, size_bytes, target.data);
  return access.End();
}

Status PlanRun::RunRoutine(const Scope& scope) {
  for (const PreparedStep& step : scope.routine.steps) {
    if (begun_) NND_TRY(loops_.Checkpoint());
    for (const auto* list : {&step.outputs, &step.scratch}) {
      for (const uint32_t tensor : *list) {
        if (!scope.frame.in_cell[tensor]) continue;
        const StepTensor& declared = scope.routine.tensors[tensor];
        if (declared.lifetime == Lifetime::kTemporary)
          scope.frame.values[tensor].shape = declared.shape;
        NND_TRY(Provide(scope, tensor));
      }
    }
    if (step.device != nullptr) {
      NND_TRY(RunStep(scope, step));
      continue;
    }
    const uint64_t start_ns = stopwatch_ != nullptr ? NowNs() : 0;
    NND_TRY(step.is_loop ? RunWhile(scope, step) : RunIf(scope, step));
    NoteStep(step, plan_.report.steps[step.number].device, start_ns);
  }
  return {};
}

Status PlanRun::RunIf(const Scope& scope, const PreparedStep& step) {
  NND_ASSIGN(const bool condition, ReadCondition(scope.frame.values[step.inputs[0]]));
  const Scope branch = ScopeOf(step.routines[condition ? 0 : 1]);
  auto next = branch.frame.values.begin();
  for (const uint32_t tensor : std::span(step.inputs).subspan(1))
    *next++ = scope.frame.values[tensor];
  for (const uint32_t tensor : step.outputs) *next++ = scope.frame.values[tensor];
  return RunRoutine(branch);
}

Status PlanRun::RunWhile(const Scope& scope, const PreparedStep& step) {
  // Waiting for a device does not count against the loop.
  if (has_dma_buf_) NND_TRY(AwaitDmaBufs());
  return loops_.Time([&] { return Iterate(scope, step); });
}

Status PlanRun::Iterate(const Scope& scope, const PreparedStep& step) {
  const std::vector<Argument>& values = scope.frame.values;
  const Scope condition = ScopeOf(step.routines[0]);
  const Scope body = ScopeOf(step.routines[1]);
  const size_t count = step.inputs.size();
  const std::span<const uint32_t> copies = std::span(step.scratch).subspan(1);
  const size_t updated = copies.size() / 2;
  std::span<const uint32_t> state = std::span(step.inputs).first(updated);
  const auto pass_state = [&](const Scope& callee) {
    for (size_t i = 0; i < count; ++i) {
      callee.frame.values[i] = values[i < updated ? state[i] : step.inputs[i]];
    }
  };
  for (size_t iteration = 0;; ++iteration) {
    pass_state(condition);
    condition.frame.values[count] = values[step.scratch[0]];
    NND_TRY(RunRoutine(condition));
    NND_ASSIGN(const bool more, ReadCondition(values[step.scratch[0]]));
    if (!more) break;
    pass_state(body);
    state = copies.subspan(iteration % 2 * updated, updated);
    for (size_t i = 0; i < updated; ++i) body.frame.values[count + i] = values[state[i]];
    NND_TRY(RunRoutine(body));
  }
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const Argument& result = values[state[i]];
    if (result.omitted) return BadData("output {} of a WHILE comes from an omitted input", i);
    const StepTensor& declared = scope.routine.tensors[step.outputs[i]];
    NND_TRY(CopyValue(result, values[step.outputs[i]], declared.BytesOf(declared.shape)));
  }
  return {};
}

void PlanRun::NoteStep(const PreparedStep& step, std::string_view device, uint64_t start_ns) const {
  if (stopwatch_ == nullptr) return;
  stopwatch_->OnStep(plan_.report, step.number, device, NowNs() - start_ns);
}

}  // namespace nnd::daemon
