#include "nnd/device_list.h"
#include "tools/nnctl/command.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {
namespace {

std::string TypeName(DeviceType type) {
  switch (type) {
    case DeviceType::kCpu: return "cpu";
    case DeviceType::kGpu: return "gpu";
    case DeviceType::kAccelerator: return "accelerator";
    case DeviceType::kOther: return "other";
    default: return "unknown";
  }
}

std::string LevelName(FeatureLevel level) {
  return level == FeatureLevel::kExtended ? "extended" : std::to_string(static_cast<int>(level));
}

Json DeviceJson(const DeviceStatus& device) {
  Json extensions = Json::List();
  for (const Extension& extension : device.info.extensions) extensions.Append(extension.name);
  return Json::Object({{"name", device.info.name},
                       {"state", device.state},
                       {"type", TypeName(device.info.type)},
                       {"version", device.info.version},
                       {"feature_level", static_cast<int>(device.info.feature_level)},
                       {"extensions", extensions},
                       {"compilations", device.compilations},
                       {"executions", device.executions},
                       {"fallbacks", device.fallbacks}});
}

class Devices final : public Command {
 public:
  Status Run(Format format) override {
    NND_ASSIGN(const std::vector<DeviceStatus> devices, ListDevices());
    if (format == Format::kJson) {
      Json list = Json::List();
      for (const DeviceStatus& device : devices) list.Append(DeviceJson(device));
      list.Print();
      return {};
    }
    Table table(
        {"NAME", "STATE", "TYPE", "LEVEL", "VERSION", "COMPILATIONS", "EXECUTIONS", "FALLBACKS"});
    for (const DeviceStatus& device : devices) {
      table.AddRow({device.info.name, device.state, TypeName(device.info.type),
                    LevelName(device.info.feature_level), device.info.version,
                    std::to_string(device.compilations), std::to_string(device.executions),
                    std::to_string(device.fallbacks)});
    }
    table.Print();
    return {};
  }
};

}  // namespace

CommandSpec DevicesCommand() {
  return {"devices", "List the daemon's devices",
          "Drivers that have left are listed too. Totals count from the daemon's start:\n"
          "compilations leave out cache hits, and fallbacks are work taken away from a device.",
          std::make_unique<Devices>()};
}

}  // namespace nnd::nnctl
