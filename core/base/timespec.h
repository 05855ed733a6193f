#pragma once

#include <cstdint>
#include <ctime>

namespace nnd {

inline timespec ToTimespec(uint64_t ns) {
  return {static_cast<time_t>(ns / 1'000'000'000), static_cast<long>(ns % 1'000'000'000)};
}

}  // namespace nnd
