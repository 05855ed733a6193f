// What the importers make of a model file. They only translate: the daemon infers shapes and folds
// constants.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "client_lib/files/mapped_file.h"
#include "nnd/graph.h"

namespace nnd {

struct ImportOptions {
  /// The TFLite signature to run; empty for the first.
  std::string signature;
  FileAccess access = FileAccess::kMap;
};

struct ImportedModel {
  /// Inputs and outputs are named, and in the file's order. Constants may be unaligned views of the
  /// mapped file. Only the inputs and outputs are meaningful if anything is `unsupported`.
  Graph graph;
  /// The model's state: the last `initial_state.size()` inputs start with these values, and are fed
  /// by as many last outputs of the run before.
  std::vector<Bytes> initial_state;
  /// By the file format's own names, subgraphs included.
  std::map<std::string, uint32_t> operation_counts;
  /// Each operation that cannot be translated, once, as "NAME" or "NAME (why)".
  std::vector<std::string> unsupported;
  /// For each custom operation, by the file's name, the extension that a driver claims it with.
  std::map<std::string, std::string> custom_operations;
  /// Second names of the inputs and outputs, or none: the tensors' own, if a signature names them.
  std::vector<std::string> input_aliases;
  std::vector<std::string> output_aliases;
  /// Those that ImportOptions::signature may choose.
  std::vector<std::string> signatures;
};

/// Maps a .tflite or .onnx file, told apart by content, and translates it. Errors begin with
/// `path`.
Result<ImportedModel> ImportModelFile(const std::string& path, const ImportOptions& options = {});

}  // namespace nnd
