#include "client_lib/importers/tflite/tflite_importer.h"

#include <fmt/format.h>

#include <algorithm>

#include "client_lib/importers/input_shapes.h"
#include "client_lib/importers/tflite/lowering.h"
#include "client_lib/importers/tflite/reader.h"
#include "core/base/errors.h"

namespace nnd {
namespace {

// Shared buffers, sparse weights and state may outgrow the file, but only so far.
constexpr uint64_t kFreeTensorBytes = 256 << 20;
constexpr uint64_t kTensorBytesPerFileByte = 32;

/// What is wrong with the model itself is left for the lowering to report.
Status ReshapeInputs(tflite::ModelDef& model, const tflite::SignatureDef& signature,
                     const ImportOptions& options) {
  if (options.input_shapes.empty() || signature.subgraph >= model.subgraphs.size()) return {};
  tflite::SubgraphDef& main = model.subgraphs[signature.subgraph];
  std::vector<PortDetails> inputs;
  for (const int32_t index : main.inputs) {
    if (index < 0 || index >= std::ssize(main.tensors)) return {};
    const std::string& own = main.tensors[index].name;
    const auto named = signature.input_names.find(index);
    inputs.push_back({named != signature.input_names.end() ? named->second : own, own});
  }
  NND_ASSIGN(const auto shapes, MatchInputShapes(inputs, options));
  for (const auto& [index, shape] : shapes) main.tensors[main.inputs[index]].signature = shape;
  return {};
}

}  // namespace

bool IsTflite(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  return text.size() >= 8 && text.substr(4, 4) == "TFL3";
}

Result<ImportedModel> ImportTflite(const Bytes& file, const ImportOptions& options) {
  NND_ASSIGN(tflite::ModelDef model, tflite::ReadModel(file));
  std::vector<std::string> names;
  for (const tflite::SignatureDef& signature : model.signatures) names.push_back(signature.name);
  tflite::SignatureDef signature;
  if (!options.signature.empty()) {
    const auto found = std::ranges::find(names, options.signature);
    if (found == names.end()) {
      return BadData("the model has no signature '{}'; it has {}", options.signature,
                     names.empty() ? "none" : fmt::format("'{}'", fmt::join(names, "', '")));
    }
    signature = model.signatures[found - names.begin()];
  } else if (!names.empty()) {
    signature = model.signatures.front();
  }
  NND_TRY(ReshapeInputs(model, signature, options));
  NND_ASSIGN(ImportedModel imported,
             tflite::LowerModel(model, signature,
                                kFreeTensorBytes + kTensorBytesPerFileByte * file.size()));
  imported.signatures = std::move(names);
  imported.metadata = std::move(model.metadata);
  if (!options.input_shapes.empty()) {
    for (PortDetails& output : imported.output_details)
      output.expected_shape = Shape::UnknownRank();
  }
  return imported;
}

}  // namespace nnd
