// What nnd/device.h and the driver protocol promise, beyond right answers.
#pragma once

#include <span>
#include <string_view>

#include "tools/conform/subject.h"

namespace nnd::conform {

struct Promise {
  std::string_view name;
  /// Requires: the device gives right answers for `subject`.
  Status (*check)(const DeviceInfo& device, const Subject& subject);
};

std::span<const Promise> AllPromises();

}  // namespace nnd::conform
