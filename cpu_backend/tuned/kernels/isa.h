// The instruction sets that kernels are compiled for. One is chosen at run time.
#pragma once

#include <string_view>
#include <vector>

namespace nnd::tuned {

/// Each includes those before it.
enum class Isa {
  kPortable,  ///< Whatever the compiler targets by default.
  kAvx2,      ///< With FMA and F16C.
  kAvx512,    ///< F, BW, DQ and VL.
  kAvx512Vnni,
};

std::string_view Name(Isa isa);

/// The best that this machine runs.
Isa BestIsa();
/// All that this machine runs, for tests.
std::vector<Isa> AvailableIsas();

}  // namespace nnd::tuned
