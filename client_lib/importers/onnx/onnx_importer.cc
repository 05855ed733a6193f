#include "client_lib/importers/onnx/onnx_importer.h"

#include "client_lib/importers/input_shapes.h"
#include "client_lib/importers/onnx/lowering.h"
#include "client_lib/importers/onnx/reader.h"

namespace nnd {

namespace {

Status ReshapeInputs(onnx::GraphDef& graph, const ImportOptions& options) {
  const std::vector<const onnx::ValueDef*> inputs = onnx::TrueInputs(graph);
  std::vector<PortDetails> names;
  for (const onnx::ValueDef* input : inputs) names.push_back({std::string(input->name)});
  NND_ASSIGN(const auto shapes, MatchInputShapes(names, options));
  for (const auto& [index, shape] : shapes) {
    auto& dims = graph.inputs[inputs[index] - graph.inputs.data()].dims;
    dims.reset();
    if (shape.has_rank()) dims.emplace(shape.begin(), shape.end());
  }
  return {};
}

}  // namespace

Result<ImportedModel> ImportOnnx(const Bytes& file, const std::string& path,
                                 const ImportOptions& options) {
  NND_ASSIGN(onnx::ModelDef model, onnx::ReadModel(file, path, options.access));
  NND_TRY(ReshapeInputs(model.graph, options));
  NND_ASSIGN(ImportedModel imported, onnx::LowerModel(model));
  for (const auto& [key, text] : model.metadata) imported.metadata.emplace(key, text);
  return imported;
}

}  // namespace nnd
