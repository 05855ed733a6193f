// The sizes of operands of any type, those that only a driver knows included.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "nnd/device.h"

namespace nnd {

/// Far above any real memory. Sizes stop here, so that they cannot overflow.
inline constexpr uint64_t kImpossibleBytes = uint64_t{1} << 60;

/// How values of `type` are stored. `extension` names the one that it belongs to, if any, which is
/// looked for among those `declared`. The size is 0 if it is not there, for subgraphs, and for
/// OEM_SCALAR, which has any length.
ExtensionOperandType LayoutOf(OperandType type, std::string_view extension = {},
                              std::span<const Extension> declared = {});

/// The size that LayoutOf gives to a type of `graph`.
inline uint64_t BytesPerElement(const Graph& graph, OperandType type,
                                std::span<const Extension> declared) {
  return LayoutOf(type, graph.ExtensionOf(type), declared).element_bytes;
}

/// None if `element_bytes` is 0, or the shape is not known.
std::optional<uint64_t> TensorBytes(uint64_t element_bytes, const Shape& shape);

}  // namespace nnd
