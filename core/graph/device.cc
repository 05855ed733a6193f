#include "nnd/device.h"

#include "core/base/errors.h"

namespace nnd {

Status Request::Checkpoint() const {
  if (control != nullptr) NND_TRY(control->Checkpoint());
  if (deadline.passed()) {
    return Fail(Code::kMissedDeadlineTransient, "the deadline passed during the execution");
  }
  return {};
}

Capabilities Capabilities::Uniform(Performance performance) {
  return {performance, {}, performance, performance, performance, performance};
}

Performance Capabilities::For(OperandType type, bool relaxed) const {
  if (relaxed && type == OperandType::kFloat32) return relaxed_scalar;
  if (relaxed && type == OperandType::kTensorFloat32) return relaxed_tensor;
  for (const TypePerformance& entry : by_type) {
    if (entry.type == type) return entry.performance;
  }
  return other_types;
}

Result<std::shared_ptr<PreparedModel>> Device::PrepareFromCache(
    std::shared_ptr<const Graph> /*graph*/, const PrepareOptions& /*options*/) {
  return Unsupported("the device does not cache compilations");
}

Result<std::shared_ptr<DeviceBuffer>> Device::Allocate(const Operand& /*operand*/,
                                                       std::span<const BufferRole> /*roles*/) {
  return Unsupported("the device has no memory of its own");
}

Status Device::WaitUntilReady(Deadline /*deadline*/) { return {}; }

}  // namespace nnd
