// What the importers make of a model file. They only translate: the daemon infers shapes and folds
// constants.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client_lib/files/mapped_file.h"
#include "nnd/graph.h"

namespace nnd {

struct ImportOptions {
  /// The TFLite signature to run; empty for the first.
  std::string signature;
  FileAccess access = FileAccess::kMap;
  /// See LoadOptions::input_shapes.
  std::map<std::string, Shape> input_shapes;
};

/// What a file says of an input or output, beyond what the graph's operand holds.
struct PortDetails {
  std::string name;
  /// A second name: the tensor's own, if a signature names it.
  std::string alias;
  /// What the operand's unknown dimensions are likely to be. A run may give others.
  Shape expected_shape = Shape::UnknownRank();
  /// Replaces the operand's, whose type cannot carry it.
  std::optional<Quantization> quantization;
};

struct ImportedModel {
  /// Inputs and outputs are in the file's order. Constants may be unaligned views of the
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
  /// One for each input, or output, before the state.
  std::vector<PortDetails> input_details;
  std::vector<PortDetails> output_details;
  /// Those that ImportOptions::signature may choose.
  std::vector<std::string> signatures;
  std::map<std::string, std::string> metadata;
};

/// Maps a .tflite or .onnx file, told apart by content, and translates it. Errors begin with
/// `path`.
Result<ImportedModel> ImportModelFile(const std::string& path, const ImportOptions& options = {});
/// The same for a file's contents, which must outlive the result.
Result<ImportedModel> ImportModelBytes(std::span<const std::byte> file,
                                       const ImportOptions& options = {});

}  // namespace nnd
