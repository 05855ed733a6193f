#include "core/base/cores.h"

#include <sched.h>

#include <algorithm>

#include "core/base/cgroup.h"

namespace nnd {

uint32_t UsableCores() {
  static const uint64_t kQuota = Cgroups().Cores();
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return static_cast<uint32_t>(std::min<uint64_t>(CPU_COUNT(&cores), kQuota));
}

}  // namespace nnd
