#include "client_lib/importers/tflite/model.h"

#include <fmt/core.h>

#include "schema_generated.h"

namespace nnd::tflite {

std::string OperatorName(const NodeDef& node) {
  if (node.code == kCustomCode) return node.custom_name;
  const std::string name = EnumNameBuiltin(static_cast<schema::Builtin>(node.code));
  return name.empty() ? fmt::format("builtin {}", node.code) : name;
}

std::string TypeName(TensorType type) {
  std::string name = EnumNameType(static_cast<schema::Type>(type));
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return name.empty() ? fmt::format("type {}", static_cast<uint8_t>(type)) : name;
}

}  // namespace nnd::tflite
