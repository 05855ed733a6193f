// Writes a graph as an ONNX model, for a driver whose compiler reads ONNX. docs/onnx-writer.md
// lists what can be written, and how.
//
// Each function requires a valid graph, as every graph that a driver is given is. All may be called
// from several threads at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nnd/device.h"

namespace nnd {

/// Of the default domain, which is the only one that a model uses.
inline constexpr int64_t kOnnxOpset = 21;

struct OnnxOptions {
  /// Constants of at least this size, and above 256 bytes, are left out of the model, as external
  /// data.
  size_t external_bytes = SIZE_MAX;
  /// Adds 128 to signed 8-bit weights and their zero points, for kernels whose products of unsigned
  /// and signed bytes saturate.
  bool unsigned_weights = false;
  /// Writes only these operations of the main subgraph, in ascending order. The model's inputs are
  /// then what they read from the rest, and its outputs what they give to the rest.
  std::optional<std::vector<uint32_t>> operations;
};

/// The whole of a file that the model refers to.
struct OnnxExternalData {
  std::string location;
  Bytes contents;  ///< Shared with the graph, unless the elements had to be reordered.
};

struct OnnxModel {
  std::string proto;  ///< A serialized ModelProto.
  /// The model's names for the graph's inputs and outputs, in order. An input that nothing reads is
  /// not in the model, and its name is empty. Tensors keep their layout and their stored type.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<OnnxExternalData> external_data;
};

/// For each operation of the main subgraph, whether WriteOnnx can write it, or why not.
std::vector<Support> GetOnnxSupport(const Graph& graph);

/// Fails, naming the operation, if one cannot be written; or if the model would exceed 2 GiB.
Result<OnnxModel> WriteOnnx(const Graph& graph, const OnnxOptions& options = {});

/// The operation of the main subgraph that a node was written for. `text` holds the node's name,
/// and may hold more: a suffix that a compiler added, or the rest of an error message.
std::optional<uint32_t> FindOnnxOrigin(std::string_view text);

/// The TensorProto.DataType that stores `type`; 0 if there is none.
int32_t OnnxElementType(OperandType type);

}  // namespace nnd
