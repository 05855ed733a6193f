// Switches of the compiler, for tests and for finding a faulty pass.
#pragma once

#include <cstdint>
#include <memory>

#include "cpu_backend/shapes/supervision.h"
#include "cpu_backend/tuned/kernels/isa.h"
#include "nnd/device.h"

namespace nnd::tuned {

/// The optional passes. passes/passes.h describes each.
enum class Pass : uint8_t {
  kWidenHalves,
  kSimplifyProducts,
  kPropagateLayout,
  kComposeMovement,
  kFuseQuantization,
  kTabulate,
  kFindActivations,
  kFuseIntoConvolutions,
  kFuseChains,
  kFuseAttention,
  kJoinConvolutions,
  kViews,
  kCount,
};

class PassSet {
 public:
  static constexpr PassSet All() { return PassSet(~0U); }
  static constexpr PassSet None() { return PassSet(0); }

  constexpr bool contains(Pass pass) const { return (bits_ & Bit(pass)) != 0; }
  constexpr PassSet With(Pass pass) const { return PassSet(bits_ | Bit(pass)); }
  constexpr PassSet Without(Pass pass) const { return PassSet(bits_ & ~Bit(pass)); }

 private:
  constexpr explicit PassSet(uint32_t bits) : bits_(bits) {}
  static constexpr uint32_t Bit(Pass pass) { return 1U << static_cast<uint32_t>(pass); }
  uint32_t bits_;
};

struct CompilerOptions {
  PassSet passes = PassSet::All();
  Isa isa = BestIsa();  ///< One of AvailableIsas.
  /// A program that is estimated to take less runs on one thread. Waking a second would cost more
  /// than it saves, and a client waits for so short an execution actively, on another core.
  double min_threaded_ns = 150'000;
};

/// nnd-cpu with other than the default options.
std::shared_ptr<Device> CreateDevice(const CompilerOptions& options);

/// What one graph is compiled for.
struct Target : CompilerOptions {
  int threads = 1;  ///< Team::max_threads while its kernels run.
  std::shared_ptr<MemoryAccount> account;
  Supervision supervision;
  uint32_t uid = 0;  ///< Equal packed weights of one user are stored once.

  Status Checkpoint() const { return supervision.Checkpoint(); }
};

}  // namespace nnd::tuned
