#pragma once

#include <cstdint>

namespace nnd {

/// How many cores the calling thread may run on, and its cgroup's quota of time can keep busy. The
/// quota is read once, since threads and queues are sized by it.
uint32_t UsableCores();

}  // namespace nnd
