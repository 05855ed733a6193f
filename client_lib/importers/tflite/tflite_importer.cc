#include "client_lib/importers/tflite/tflite_importer.h"

#include <fmt/format.h>

#include <algorithm>

#include "client_lib/importers/tflite/lowering.h"
#include "client_lib/importers/tflite/reader.h"
#include "core/base/errors.h"

namespace nnd {
namespace {

// Shared buffers, sparse weights and state may outgrow the file, but only so far.
constexpr uint64_t kFreeTensorBytes = 256 << 20;
constexpr uint64_t kTensorBytesPerFileByte = 32;

}  // namespace

bool IsTflite(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  return text.size() >= 8 && text.substr(4, 4) == "TFL3";
}

Result<ImportedModel> ImportTflite(const Bytes& file, const ImportOptions& options) {
  NND_ASSIGN(const tflite::ModelDef model, tflite::ReadModel(file));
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
  NND_ASSIGN(ImportedModel imported,
             tflite::LowerModel(model, signature,
                                kFreeTensorBytes + kTensorBytesPerFileByte * file.size()));
  imported.signatures = std::move(names);
  return imported;
}

}  // namespace nnd
