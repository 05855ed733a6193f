// Whatever a driver replies, what the daemon accepts must be safe to use.
#include <cstdlib>

#include "core/graph/device_info.h"
#include "daemon/drivers/remote_model.h"
#include "nnd/graph_builder.h"

namespace nnd::daemon {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

void FuzzDescription(std::string_view bytes) {
  DeviceInfo info;
  if (!ipc::Decode(bytes, info).ok() || !ValidateDeviceInfo(info).ok()) return;
  Require(info.name.find('/') == std::string::npos && info.max_concurrency > 0);
  Require(info.capabilities.For(OperandType::kTensorFloat32, false).exec_time > 0);
  Require(RoundUp(1, info.alignment_bytes) >= 1);
}

void FuzzExecution(std::string_view bytes) {
  constexpr uint64_t kOutputBytes = 64;
  GraphBuilder builder;
  ipc::ExecuteRequest request{.measure_timing = true};
  std::vector<Argument> outputs;
  for (const Shape& shape : {Shape{2, kUnknownDim}, Shape::UnknownRank()}) {
    builder.MarkOutput(builder.Temporary(OperandType::kTensorFloat32, shape));
    request.outputs.push_back({.pool = 1, .size_bytes = kOutputBytes, .shape = shape});
    outputs.push_back({.size_bytes = kOutputBytes, .shape = shape});
  }
  ipc::ExecuteReply reply;
  std::vector<OutputShape> shapes(outputs.size());
  Outcome outcome{.output_shapes = shapes};
  if (!ipc::Decode(bytes, reply).ok() || !ipc::AcceptReply(request, reply, outcome).ok() ||
      !CheckOutputShapes(builder.Build(), {}, outputs, shapes).ok()) {
    return;
  }
  for (const OutputShape& output : shapes) {
    Require(output.shape.known());
    Require(SizeBytes(OperandType::kTensorFloat32, output.shape) <= kOutputBytes);
  }
  const Timing& timing = outcome.timing;
  Require(timing.hardware_ns == kUnknownDuration || timing.hardware_ns <= timing.driver_ns);
}

}  // namespace
}  // namespace nnd::daemon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  nnd::daemon::FuzzDescription(bytes);
  nnd::daemon::FuzzExecution(bytes);
  nnd::ipc::SupportReply support;
  std::ignore = nnd::ipc::Decode(bytes, support);
  return 0;
}
