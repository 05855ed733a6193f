// The messages of nnd/v1/plan.proto, and the methods of nnd/v1/runtime.proto that use them.
#pragma once

#include "core/ipc/messages/session.h"
#include "core/ipc/plan_report.h"

namespace nnd::ipc {

NND_MESSAGE(OperationReport) {
  field(1, "index", m.index);
  field(2, "type", m.type);
  field(3, "predicted_ns", m.predicted_ns);
  field(4, "sources", m.sources);
  field(5, "reason", m.reason);
  field(6, "measured_ns", m.measured_ns);
  field(7, "kernel", m.kernel);
}

NND_MESSAGE(StepReport) {
  field(1, "subgraph", m.subgraph);
  field(2, "device", m.device);
  field(3, "operations", m.operations);
  field(4, "reason", m.reason);
  field(5, "predicted_ns", m.predicted_ns);
  field(6, "input_bytes", m.input_bytes);
  field(7, "output_bytes", m.output_bytes);
  field(8, "subgraphs", m.subgraphs);
  field(9, "measured_ns", m.measured_ns);
}

NND_MESSAGE(PlanReport) {
  field(1, "placement", m.placement);
  field(2, "input_shapes", m.input_shapes);
  field(3, "steps", m.steps);
  field(4, "predicted_ns", m.predicted_ns);
  field(5, "measured_ns", m.measured_ns);
}

struct CalibrateRequest {
  std::vector<std::string> devices;
  uint32_t threads = 0;
};
NND_MESSAGE(CalibrateRequest) {
  field(1, "devices", m.devices);
  field(2, "threads", m.threads);
}

struct ExplainRequest {
  uint64_t model = 0;
  std::vector<Shape> input_shapes;
  bool rehearse = false;
};
NND_MESSAGE(ExplainRequest) {
  field(1, "model", m.model);
  field(2, "input_shapes", m.input_shapes);
  field(3, "rehearse", m.rehearse);
}

struct ProfileRequest {
  uint64_t model = 0;
};
NND_MESSAGE(ProfileRequest) { field(1, "model", m.model); }

inline constexpr Method<CalibrateRequest, Empty> kCalibrate{"/nnd.v1.Runtime/Calibrate"};
inline constexpr Method<ExplainRequest, PlanReport> kExplain{"/nnd.v1.Runtime/Explain"};
inline constexpr Method<ProfileRequest, Empty> kStartProfile{"/nnd.v1.Runtime/StartProfile"};
inline constexpr Method<ProfileRequest, PlanReport> kStopProfile{"/nnd.v1.Runtime/StopProfile"};

}  // namespace nnd::ipc
