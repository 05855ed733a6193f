// The instruction sets that kernels are compiled for. One is chosen at run time.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace nnd::tuned {

/// A set of features of this architecture, one to a bit. x86/features.h and arm/features.h name
/// them, and the sets that have kernels.
enum class Isa : uint32_t {
  kPortable = 0,  ///< Whatever the compiler targets by default.
};

constexpr Isa operator|(Isa a, Isa b) {
  return Isa{static_cast<uint32_t>(a) | static_cast<uint32_t>(b)};
}
constexpr bool Includes(Isa set, Isa part) { return (set | part) == set; }

/// Requires: it is one of AvailableIsas.
std::string_view Name(Isa isa);

/// Those that have kernels and that this machine runs, worst first.
std::vector<Isa> AvailableIsas();
Isa BestIsa();

}  // namespace nnd::tuned
