#include "client_lib/capi/operand_type.h"

#include <algorithm>
#include <array>

#include "client_lib/capi/registry.h"
#include "core/base/errors.h"
#include "core/graph/operand_size.h"
#include "core/ops/validate.h"

namespace nnd::capi {
namespace {

/// NNAPI counts an operand's bytes in 32 bits.
constexpr uint64_t kMaxOperandBytes = UINT32_MAX;

/// `extension` is the name of the one that `type` belongs to, if any.
Result<ExtensionOperandType> FindLayout(OperandType type, std::string_view extension) {
  if (IsExtension(type)) return DescribeOperandType(extension, type);
  return LayoutOf(type);
}

}  // namespace

Result<Shape> ToShape(std::span<const uint32_t> dimensions) {
  if (dimensions.empty()) return Shape::UnknownRank();
  if (dimensions.size() > kMaxRank) {
    return BadData("rank {} is above the limit of {}", dimensions.size(), kMaxRank);
  }
  std::array<int64_t, kMaxRank> dims{};
  std::ranges::transform(dimensions, dims.begin(),
                         [](uint32_t dim) { return dim == 0 ? kUnknownDim : int64_t{dim}; });
  return Shape::Checked(std::span(dims).first(dimensions.size()));
}

Result<Operand> ToOperand(const ANeuralNetworksOperandType& type) {
  if ((type.dimensionCount == 0) != (type.dimensions == nullptr)) {
    return BadData("dimensionCount is {}, but dimensions is {}NULL", type.dimensionCount,
                   type.dimensions == nullptr ? "" : "not ");
  }
  Operand operand{.type = static_cast<OperandType>(type.type),
                  .quantization = {.scale = type.scale, .zero_point = type.zeroPoint}};
  std::string extension;
  if (IsExtension(operand.type)) {
    NND_ASSIGN(extension, ExtensionNameOf(type.type));
  }
  NND_ASSIGN(const ExtensionOperandType layout, FindLayout(operand.type, extension));
  if (layout.is_tensor || type.dimensionCount != 0) {
    NND_ASSIGN(operand.shape, ToShape({type.dimensions, type.dimensionCount}));
  }
  NND_ASSIGN(const FeatureLevel level, ValidateOperandType(operand));
  if (level > FeatureLevel::k8) return BadData("type {} is not NNAPI's", type.type);
  if (!layout.is_tensor && type.dimensionCount != 0) {
    return BadData("{} has shape {}, but is a scalar", Name(operand.type), ToString(operand.shape));
  }
  if (layout.is_tensor && operand.shape.known() &&
      static_cast<uint64_t>(operand.shape.elements()) >
          kMaxOperandBytes / std::max(layout.element_bytes, 1U)) {
    return BadData("{} {} is above NNAPI's limit of {} bytes", Name(operand.type),
                   ToString(operand.shape), kMaxOperandBytes);
  }
  return operand;
}

Result<std::optional<uint64_t>> ValueBytes(const Graph& graph, OperandType type,
                                           const Shape& shape) {
  if (type == OperandType::kOemScalar) return std::nullopt;
  if (!shape.known()) return BadData("the shape {} is not fully known", ToString(shape));
  NND_ASSIGN(const ExtensionOperandType layout, FindLayout(type, graph.ExtensionOf(type)));
  return TensorBytes(layout.element_bytes, shape).value_or(0);
}

}  // namespace nnd::capi
