#pragma once

#include <memory>
#include <string>

#include "daemon/cache/compilation_cache.h"
#include "daemon/calibration/calibration_store.h"
#include "daemon/calibration/winner_store.h"
#include "daemon/config/config.h"
#include "daemon/devices/device_manager.h"
#include "daemon/drivers/quarantine.h"
#include "daemon/events/event_log.h"

namespace nnd::daemon {

/// The parts of the daemon that its services share. All of it outlives the endpoint.
struct ServiceContext {
  std::string runtime_dir;
  uint64_t started_ns = 0;
  LiveConfig config;
  DeviceManager devices;
  CompilationCache cache;
  std::shared_ptr<CalibrationStore> calibrations;
  std::shared_ptr<WinnerStore> winners;
  EventLog events;
  std::shared_ptr<Quarantine> quarantine = std::make_shared<Quarantine>();
};

}  // namespace nnd::daemon
