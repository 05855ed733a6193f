// NNAPI's executions are stricter than those of the C++ API: arguments bind once, settings end at
// the first run, and only a reusable one runs again.
#include <algorithm>
#include <array>

#include "client_lib/capi/boundary.h"
#include "client_lib/capi/handles.h"
#include "client_lib/capi/operand_type.h"
#include "core/base/errors.h"

using namespace nnd;
using namespace nnd::capi;

struct ANeuralNetworksExecution {
  Compilation compilation;
  Execution execution{compilation};
  /// By index: inputs, then outputs.
  std::vector<bool> bound = std::vector<bool>(main().inputs.size() + main().outputs.size());
  bool bind_attempted = false;
  bool reusable = false;

  const Subgraph& main() const { return compilation.model().graph().main(); }

  Status RequireUnstarted() const {
    return execution.started() ? BadState("the execution has started") : Status();
  }
  Status RequireRunnable() const {
    return execution.started() && !reusable
               ? BadState("the execution has started before, and is not reusable")
               : Status();
  }
  /// What Compute's `status` is to the caller, who is at fault only for an unbound argument.
  Status Ran(Status status) const {
    if (status.ok() || std::ranges::find(bound, false) != bound.end()) return status;
    return AsRunResult(std::move(status));
  }
  /// For a setting that only a single device can honour.
  Status RequireDeviceSetting(std::string_view what) const {
    NND_TRY(RequireOneDevice(compilation.options(), what));
    return RequireUnstarted();
  }
};

namespace {

/// One call that binds an argument.
struct BindCall {
  bool is_input;
  uint32_t index;
  const ANeuralNetworksOperandType* type;
  size_t length;
};

/// What `type` says of the operand's shape. It must repeat every dimension that the model knows.
Result<Shape> GivenShape(const Operand& operand, const ANeuralNetworksOperandType* type) {
  if (type == nullptr) return operand.shape;
  NND_ASSIGN(const Operand given, ToOperand(*type));
  if (!given.shape.CompatibleWith(operand.shape) ||
      given.shape.FilledFrom(operand.shape) != given.shape) {
    return BadData("the type has shape {}, but the model has {}", ToString(given.shape),
                   ToString(operand.shape));
  }
  return given.shape;
}

/// The C++ API does not know the sizes of OEM and extension types.
Status CheckOpaqueLength(ANeuralNetworksExecution& handle, OperandType type, const Shape& shape,
                         size_t length) {
  if (ElementBytes(type) != 0 || !shape.known() || length == 0) return {};
  NND_ASSIGN(const auto needed, ValueBytes(handle.compilation.model().graph(), type, shape));
  if (!needed || length == *needed) return {};
  if (length > *needed && handle.execution.options().allow_padding) return {};
  return BadData("the length is {} bytes, expected {}", length, *needed);
}

/// Applies NNAPI's rules around `bind`, which takes the argument's shape.
template <typename Binder>
Status Bind(ANeuralNetworksExecution& handle, const BindCall& call, Binder bind) {
  NND_TRY(handle.RequireUnstarted());
  const Subgraph& main = handle.main();
  const std::string_view side = call.is_input ? "input" : "output";
  const std::vector<uint32_t>& operands = call.is_input ? main.inputs : main.outputs;
  if (call.index >= operands.size()) {
    return BadData("there is no {} {} of {}", side, static_cast<int32_t>(call.index),
                   operands.size());
  }
  const Operand& operand = main.operands[operands[call.index]];
  NND_ASSIGN(const Shape shape, GivenShape(operand, call.type));
  const size_t slot = call.index + (call.is_input ? 0 : main.inputs.size());
  if (handle.bound[slot]) return BadState("{} {} is bound already", side, call.index);
  handle.bind_attempted = true;
  NND_TRY(CheckOpaqueLength(handle, operand.type, shape, call.length));
  NND_TRY(bind(shape));
  handle.bound[slot] = true;
  return {};
}

/// `output` is `buffer` again for an output, and null for an input.
Status BindBuffer(ANeuralNetworksExecution& handle, const BindCall& call, const void* buffer,
                  void* output) {
  return Bind(handle, call, [&](const Shape& shape) {
    Execution& execution = handle.execution;
    if (buffer == nullptr) {
      return call.is_input ? execution.OmitInput(call.index) : execution.OmitOutput(call.index);
    }
    if (call.length == 0) return BadData("a pointer is given with length 0");
    return call.is_input ? execution.SetInput(call.index, AsBytes(buffer, call.length), shape)
                         : execution.SetOutput(
                               call.index, {static_cast<std::byte*>(output), call.length}, shape);
  });
}

Status BindMemory(ANeuralNetworksExecution& handle, const BindCall& call, const Memory& memory,
                  size_t offset) {
  return Bind(handle, call, [&](const Shape& shape) {
    if (call.length == 0 && !memory.bytes().empty()) {
      return BadData("only device memory is bound with length 0");
    }
    const MemoryRegion region{memory, offset, call.length};
    return call.is_input ? handle.execution.SetInput(call.index, region, shape)
                         : handle.execution.SetOutput(call.index, region, shape);
  });
}

/// Passes an output's shape to `store`, which returns a Status.
template <typename Store>
Status GetOutputShape(const ANeuralNetworksExecution& handle, uint32_t index, Store store) {
  const std::span<const OutputShape> shapes = handle.execution.output_shapes();
  if (shapes.empty()) return BadState("the execution has not ended, or it failed");
  if (index >= shapes.size()) {
    return BadData("there is no output {} of {}", static_cast<int32_t>(index), shapes.size());
  }
  NND_TRY(store(shapes[index].shape));
  if (shapes[index].sufficient) return {};
  return Fail(Code::kOutputInsufficientSize, "output {} did not fit", index);
}

}  // namespace

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution) {
  return Create(__func__, {compilation}, execution, [&]() -> Result<Compilation> {
    NND_TRY(compilation->RequireCompiled());
    return *compilation->compilation;
  });
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) { delete execution; }

int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable) {
  return Call(__func__, {execution}, [&] {
    NND_TRY(execution->RequireUnstarted());
    execution->reusable = reusable;
    return Status();
  });
}

int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable) {
  return Call(__func__, {execution}, [&] {
    NND_TRY(execution->RequireUnstarted());
    if (execution->bind_attempted) return BadState("padding must be set before any argument");
    execution->execution.options().allow_padding = enable;
    return Status();
  });
}

int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure) {
  return Call(__func__, {execution}, [&] {
    NND_TRY(execution->RequireDeviceSetting("timing"));
    execution->execution.options().measure_timing = measure;
    return Status();
  });
}

int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration) {
  return Call(__func__, {execution}, [&] {
    NND_TRY(execution->RequireDeviceSetting("a timeout"));
    execution->execution.options().timeout_ns = duration;
    return Status();
  });
}

int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution,
                                            uint64_t duration) {
  return Call(__func__, {execution}, [&] {
    NND_TRY(execution->RequireUnstarted());
    execution->execution.options().loop_timeout_ns = std::min(duration, kMaxLoopTimeoutNs);
    return Status();
  });
}

int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution* execution,
                                                   const char* extensionName,
                                                   uint16_t attributeCodeWithinExtension,
                                                   const void* data, size_t length) {
  return Call(__func__, {execution, extensionName, UnlessEmpty(data, length)}, [&] {
    NND_TRY(execution->RequireDeviceSetting("an attribute"));
    return AddAttribute(execution->execution.options().attributes, extensionName,
                        attributeCodeWithinExtension, AsBytes(data, length));
  });
}

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length) {
  return Call(__func__, {execution, UnlessEmpty(buffer, length)}, [&] {
    return BindBuffer(*execution, {true, static_cast<uint32_t>(index), type, length}, buffer,
                      nullptr);
  });
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length) {
  return Call(__func__, {execution, UnlessEmpty(buffer, length)}, [&] {
    return BindBuffer(*execution, {false, static_cast<uint32_t>(index), type, length}, buffer,
                      buffer);
  });
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length) {
  return Call(__func__, {execution, memory}, [&] {
    return BindMemory(*execution, {true, static_cast<uint32_t>(index), type, length},
                      memory->memory, offset);
  });
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length) {
  return Call(__func__, {execution, memory}, [&] {
    return BindMemory(*execution, {false, static_cast<uint32_t>(index), type, length},
                      memory->memory, offset);
  });
}

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  return Call(__func__, {execution}, [&] {
    NND_TRY(execution->RequireRunnable());
    return execution->Ran(execution->execution.Compute());
  });
}

int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst) {
  return Call(__func__, {execution, burst}, [&] {
    NND_TRY(execution->RequireRunnable());
    Status status = execution->execution.Compute(burst->burst);
    if (burst->compilation != execution->compilation) return status;
    return execution->Ran(std::move(status));
  });
}

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event) {
  return Create(__func__, {execution}, event, [&]() -> Result<Event> {
    NND_TRY(execution->RequireRunnable());
    return execution->execution.Start();
  });
}

int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent** event) {
  const void* const list = UnlessEmpty(static_cast<const void*>(dependencies), num_dependencies);
  return Create(__func__, {execution, list}, event, [&]() -> Result<Event> {
    if (duration != 0) NND_TRY(RequireOneDevice(execution->compilation.options(), "a duration"));
    std::vector<Event> events;
    for (const ANeuralNetworksEvent* dependency : std::span(dependencies, num_dependencies)) {
      if (dependency == nullptr) return UnexpectedNull();
      events.push_back(dependency->event);
    }
    NND_TRY(execution->RequireRunnable());
    return execution->execution.StartAfter(events, duration);
  });
}

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank) {
  return Call(__func__, {execution, rank}, [&] {
    return GetOutputShape(*execution, index, [&](const Shape& shape) {
      *rank = static_cast<uint32_t>(shape.rank());
      return Status();
    });
  });
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions) {
  return Call(__func__, {execution, dimensions}, [&] {
    return GetOutputShape(*execution, index, [&](const Shape& shape) {
      if (shape.rank() == 0) return BadData("output {} has no dimensions", index);
      std::ranges::transform(shape, dimensions, [](int64_t dim) {
        return static_cast<uint32_t>(dim == kUnknownDim ? 0 : dim);
      });
      return Status();
    });
  });
}

int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution,
                                         int32_t durationCode, uint64_t* duration) {
  // In the order of DurationCode.
  static constexpr std::array kFigures = {&Timing::hardware_ns, &Timing::driver_ns,
                                          &Timing::fenced_hardware_ns, &Timing::fenced_driver_ns};
  return Call(__func__, {execution, duration}, [&]() -> Status {
    if (static_cast<uint32_t>(durationCode) >= kFigures.size()) {
      return BadData("{} is not a DurationCode", durationCode);
    }
    *duration = kUnknownDuration;
    NND_ASSIGN(const Timing timing, execution->execution.timing());
    *duration = timing.*kFigures[durationCode];
    return {};
  });
}
