#include "client_lib/importers/onnx/onnx_importer.h"
#include "core/ops/validate.h"

// tests/peers/write_onnx_seeds.py makes a corpus to start from.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto file = nnd::Bytes::Copy(std::as_bytes(std::span(data, size)));
  auto imported = nnd::ImportOnnx(file, "/nonexistent/model.onnx");
  if (!imported.ok() || !imported->unsupported.empty()) return 0;
  // As Model::Create does, since validation reads constants in place.
  for (nnd::Subgraph& subgraph : imported->graph.subgraphs) {
    for (nnd::Operand& operand : subgraph.operands) {
      operand.value = nnd::Bytes::Copy(operand.value.view());
    }
  }
  static_cast<void>(nnd::ValidateGraph(imported->graph));
  return 0;
}
