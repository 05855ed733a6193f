#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "nnd/graph_builder.h"
#include "nnd/nnd.h"
#include "nnd/op_type.h"
#include "tests/support/processes.h"

namespace nnd {

/// The device "npu", as the daemon lists it now.
inline DeviceStatus NpuStatus() {
  const Result<std::vector<DeviceStatus>> devices = ListDevices();
  for (size_t i = 0; devices.ok() && i < devices->size(); ++i) {
    if ((*devices)[i].info.name == "npu") return (*devices)[i];
  }
  return {};
}

/// A sample driver named "npu", which is ready once this is constructed. `kind` may also be a
/// path within the build.
class TestDriver : public ChildProcess {
 public:
  explicit TestDriver(const std::string& kind, const std::vector<std::string>& flags = {})
      : ChildProcess(Command(kind, flags)) {
    if (!WaitUntil([] { return NpuStatus().ready(); })) throw std::runtime_error("no driver came");
  }

 private:
  static std::vector<std::string> Command(const std::string& kind, std::vector<std::string> flags) {
    const bool is_path = kind.find('/') != std::string::npos;
    flags.insert(flags.begin(),
                 {BuildPath(is_path ? kind : "bin/nnd-driver-" + kind), "--name", "npu"});
    return flags;
  }
};

/// x + x, for `count` floats.
inline Graph DoublingGraph(int64_t count) {
  GraphBuilder builder;
  const uint32_t x = builder.Input(OperandType::kTensorFloat32, {count});
  builder.MarkOutput(builder.Apply(OpType::kAdd, {x, x, builder.Int32(0)}, {count}));
  return builder.Build();
}

}  // namespace nnd
