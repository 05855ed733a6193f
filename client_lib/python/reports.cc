#include "client_lib/python/reports.h"

namespace nnd::python {
namespace {

PyObject* Count(uint64_t count) { return PyLong_FromUnsignedLongLong(count); }

PyObject* Microseconds(uint64_t ns, bool known = true) {
  return known ? PyFloat_FromDouble(static_cast<double>(ns) / 1e3) : Py_BuildValue("");
}

PyObject* OperationDict(const ipc::OperationReport& operation) {
  const bool timed = !operation.kernel.empty();
  return Py_BuildValue("{sNsNsNsNsNsNsN}", "index", Count(operation.index), "type",
                       Text(operation.type), "sources", ListOf(operation.sources, Count), "reason",
                       Text(operation.reason), "predicted_us", Microseconds(operation.predicted_ns),
                       "measured_us", Microseconds(operation.measured_ns, timed), "kernel",
                       timed ? Text(operation.kernel) : Py_BuildValue(""));
}

PyObject* StepDict(const ipc::StepReport& step, bool measured) {
  return Py_BuildValue(
      "{sNsNsNsNsNsNsNsNsN}", "device", Text(step.device), "subgraph", Count(step.subgraph),
      "reason", Text(step.reason), "input_bytes", Count(step.input_bytes), "output_bytes",
      Count(step.output_bytes), "predicted_us", Microseconds(step.predicted_ns), "measured_us",
      Microseconds(step.measured_ns, measured), "interprets", ListOf(step.subgraphs, Count),
      "operations", ListOf(step.operations, OperationDict));
}

const char* TypeName(DeviceType type) {
  switch (type) {
    case DeviceType::kCpu: return "cpu";
    case DeviceType::kGpu: return "gpu";
    case DeviceType::kAccelerator: return "accelerator";
    case DeviceType::kOther: return "other";
    default: return "unknown";
  }
}

}  // namespace

PyObject* ToPython(std::span<const Port> ports) {
  return ListOf(ports, [](const Port& port) {
    return Py_BuildValue(
        "NNNNdi", Text(port.name), Text(port.alias), Text(Name(port.type)), DimList(port.shape),
        port.quantized() ? double{port.quantization.scale} : 0, port.quantization.zero_point);
  });
}

PyObject* ToPython(const std::map<std::string, std::string>& metadata) {
  auto next = metadata.begin();
  return MakeList(metadata.size(), [&](size_t /*index*/) {
    const auto& [key, value] = *next++;
    return Py_BuildValue("NN", Text(key), Text(value, "surrogateescape"));
  });
}

PyObject* ToPython(const std::vector<DeviceStatus>& devices) {
  return ListOf(devices, [](const DeviceStatus& device) {
    const DeviceInfo& info = device.info;
    return Py_BuildValue("NsNiNNNN", Text(info.name), TypeName(info.type), Text(info.version),
                         static_cast<int>(info.feature_level), Text(device.state),
                         Count(device.compilations), Count(device.executions),
                         Count(device.fallbacks));
  });
}

PyObject* ToPython(const ipc::PlanReport& plan) {
  const bool measured = plan.measured_ns != 0;
  const auto step = [&](const ipc::StepReport& report) { return StepDict(report, measured); };
  return Py_BuildValue("{sNsNsNsNsN}", "placement", Text(plan.placement), "input_shapes",
                       ListOf(plan.input_shapes, DimList), "predicted_us",
                       Microseconds(plan.predicted_ns), "measured_us",
                       Microseconds(plan.measured_ns, measured), "steps", ListOf(plan.steps, step));
}

}  // namespace nnd::python
