#pragma once

#include <sched.h>

#include <cstdint>

namespace nnd {

/// How many cores the calling thread may run on.
inline uint32_t UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return static_cast<uint32_t>(CPU_COUNT(&cores));
}

}  // namespace nnd
