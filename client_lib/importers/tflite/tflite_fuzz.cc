#include "client_lib/importers/tflite/tflite_importer.h"
#include "core/ops/validate.h"

// No file may crash or hang the importer, or the validation that its result then goes through.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto imported = nnd::ImportTflite(nnd::Bytes::Copy(std::as_bytes(std::span(data, size))));
  if (imported.ok() && imported->unsupported.empty()) {
    static_cast<void>(nnd::ValidateGraph(imported->graph));
  }
  return 0;
}
