#include "core/graph/operand_size.h"

#include <algorithm>

namespace nnd {

ExtensionOperandType LayoutOf(OperandType type, std::string_view extension,
                              std::span<const Extension> declared) {
  if (!IsExtension(type)) {
    const auto bytes =
        static_cast<uint32_t>(type == OperandType::kTensorOemByte ? 1 : ElementBytes(type));
    return {.is_tensor = bytes != 0 && !IsScalar(type), .element_bytes = bytes};
  }
  for (const Extension& candidate : declared) {
    if (candidate.name != extension) continue;
    for (const ExtensionOperandType& layout : candidate.operand_types) {
      if (layout.code == ExtensionCode(type)) return layout;
    }
  }
  return {};
}

std::optional<uint64_t> TensorBytes(uint64_t element_bytes, const Shape& shape) {
  if (element_bytes == 0 || !shape.known()) return std::nullopt;
  uint64_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(shape.elements(), element_bytes, &bytes);
  return overflows ? kImpossibleBytes : std::min(bytes, kImpossibleBytes);
}

}  // namespace nnd
