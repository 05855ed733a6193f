// What the daemon tells of a plan. nnd/v1/plan.proto documents the fields.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "nnd/shape.h"

namespace nnd::ipc {

struct OperationReport {
  uint32_t index = 0;
  std::string type;
  uint64_t predicted_ns = 0;
  std::vector<uint32_t> sources;
  std::string reason;
  uint64_t measured_ns = 0;
  std::string kernel;
};

struct StepReport {
  uint32_t subgraph = 0;
  std::string device;
  std::vector<OperationReport> operations;
  std::string reason;
  uint64_t predicted_ns = 0;
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  std::vector<uint32_t> subgraphs;
  uint64_t measured_ns = 0;
};

struct PlanReport {
  std::string placement;
  std::vector<Shape> input_shapes;
  std::vector<StepReport> steps;
  uint64_t predicted_ns = 0;
  uint64_t measured_ns = 0;
};

}  // namespace nnd::ipc
