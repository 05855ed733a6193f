// The cost model: what a device is predicted to take for an operation, a call and a transfer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "nnd/graph.h"

namespace nnd::daemon {

/// Kinds of work that devices do at very different rates.
enum class WorkKind : uint8_t {
  kDenseFloat,  ///< Convolutions, matrix products and recurrent layers, in multiply-adds.
  kDenseQuantized,
  kDepthwiseFloat,  ///< Depthwise convolutions and pooling, in multiply-adds.
  kDepthwiseQuantized,
  kStreamFloat,  ///< Everything else, in elements.
  kStreamQuantized,
};
inline constexpr size_t kWorkKinds = 6;

/// The size of an operation.
struct Work {
  WorkKind kind = WorkKind::kStreamFloat;
  double units = 0;
};

/// Nanoseconds. The defaults are those of a typical CPU core.
struct DeviceSpeed {
  double call_ns = 200;      ///< For each step.
  double operation_ns = 50;  ///< For each operation, whatever its size.
  double spread_ns = 0;      ///< On top of that, except for stream work, which tends to be fused.
  double byte_ns = 0;        ///< For each byte that enters or leaves a step.
  /// On top of that where images have their channels first, since devices rearrange those.
  double layout_byte_ns = 0;
  std::array<double, kWorkKinds> unit_ns{0.03, 0.03, 0.1, 0.1, 0.3, 0.3};

  double Time(const Work& work) const {
    const double fixed_ns = operation_ns + (work.kind < WorkKind::kStreamFloat ? spread_ns : 0);
    return fixed_ns + work.units * unit_ns[static_cast<size_t>(work.kind)];
  }
  bool operator==(const DeviceSpeed&) const = default;
};

/// A dimension that is not known counts as 1.
Work EstimateWork(const Subgraph& subgraph, const Operation& operation);
double EstimateBytes(const Operand& operand);
/// Whether it has a convolution in NCHW.
bool HasChannelsFirst(const Subgraph& subgraph);

}  // namespace nnd::daemon
