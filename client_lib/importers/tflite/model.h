// A TFLite model as plain data: what a file's reader, or a delegate, hands to the lowering.
// Enumerators and operator codes have the values of the file format. Nothing here is trusted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nnd/graph.h"

namespace nnd::tflite {

enum class TensorType : int8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt32 = 2,
  kUint8 = 3,
  kInt64 = 4,
  kBool = 6,
  kInt16 = 7,
  kComplex64 = 8,
  kInt8 = 9,
  kFloat64 = 10,
  kResource = 13,
  kUint16 = 16,
  kInt4 = 17,
};

/// One loop of the nest that visits a sparse tensor's stored elements.
struct SparseLevel {
  /// If so, visit `i` of the loop above goes over `indices[segments[i]]` up to
  /// `indices[segments[i + 1]]`. Otherwise it goes from 0 to `size`.
  bool compressed = false;
  int32_t size = 0;
  std::vector<int32_t> segments;
  std::vector<int32_t> indices;
};

struct Sparsity {
  /// For each level, an axis of the tensor, or its rank plus an index into `block_axes`.
  std::vector<int32_t> traversal_order;
  std::vector<int32_t> block_axes;
  std::vector<SparseLevel> levels;  ///< None for a dense tensor.
};

/// A scale for each block of a row, in a tensor of their own.
struct Blocks {
  int32_t size = 0;
  int32_t scales = 0;
};

struct TensorDef {
  std::string name;
  TensorType type = TensorType::kFloat32;
  /// LiteRT computes shapes afresh, so only those of inputs, constants and variables are reliable.
  Shape shape;
  std::optional<Shape> signature;  ///< `shape`, with the dimensions that may vary unknown.
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int32_t quantized_axis = 0;
  std::optional<Blocks> blocks;
  Bytes data;  ///< Of a constant.
  Sparsity sparsity;
  bool is_variable = false;
  /// If not empty, a feature of this tensor that the fields above cannot express.
  std::string_view unsupported;

  const Shape& declared_shape() const { return signature ? *signature : shape; }
};

enum class Padding : int8_t { kSame = 0, kValid = 1 };
enum class Fused : int8_t { kNone = 0, kRelu = 1, kRelu1 = 2, kRelu6 = 3, kTanh = 4 };

/// The options of every builtin operator. Each reads the few that are its own.
struct Options {
  Fused activation = Fused::kNone;

  // Windows.
  Padding padding = Padding::kSame;
  int32_t stride_d = 0;
  int32_t stride_h = 0;
  int32_t stride_w = 0;
  int32_t dilation_d = 1;
  int32_t dilation_h = 1;
  int32_t dilation_w = 1;
  int32_t filter_h = 0;
  int32_t filter_w = 0;
  int32_t block_size = 0;
  bool align_corners = false;
  bool half_pixel_centers = false;

  // Products.
  bool shuffled_weights = false;
  bool asymmetric_inputs = false;
  bool transpose_a = false;
  bool transpose_b = false;

  // Axes and shapes.
  int32_t axis = 0;  ///< Also REVERSE_SEQUENCE's axis of time.
  int32_t batch_axis = 0;
  int32_t batch_dims = 0;
  bool keep_dims = false;
  std::vector<int32_t> dims;  ///< RESHAPE's new shape, or SQUEEZE's axes.
  int32_t begin_mask = 0;
  int32_t end_mask = 0;
  int32_t ellipsis_mask = 0;
  int32_t new_axis_mask = 0;
  int32_t shrink_mask = 0;
  bool end_is_offset = false;
  bool symmetric = false;  ///< Of MIRROR_PAD.
  bool exclusive = false;
  bool reverse = false;

  // Functions.
  float alpha = 0;
  float beta = 0;
  float bias = 0;
  int32_t radius = 0;
  bool approximate = false;
  float min = 0;
  float max = 0;
  int32_t bits = 0;
  std::vector<float> boundaries;
  int8_t projection_type = 0;

  // Recurrent layers.
  float cell_clip = 0;
  float projection_clip = 0;
  bool time_major = false;
  bool merge_outputs = false;
  int32_t rank = 0;  ///< Of SVDF.

  // Control flow and variables.
  int32_t subgraph = 0;         ///< The only one, IF's first branch, or WHILE's condition.
  int32_t second_subgraph = 0;  ///< IF's other branch, or WHILE's body.
  std::string container;
  std::string shared_name;
};

inline constexpr int32_t kCustomCode = 32;
inline constexpr int32_t kNoTensor = -1;

struct NodeDef {
  int32_t code = 0;
  std::string custom_name;  ///< With kCustomCode.
  Bytes custom_options;
  Options options;
  /// Indices into SubgraphDef::tensors. An optional input may be kNoTensor.
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<int32_t> intermediates;
  /// What errors call it, if that is not its place in SubgraphDef::nodes.
  std::optional<size_t> number;
};

struct SubgraphDef {
  std::vector<TensorDef> tensors;
  std::vector<NodeDef> nodes;  ///< In the order in which they run.
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

struct SignatureDef {
  std::string name;
  uint32_t subgraph = 0;
  /// By tensor index.
  std::map<int32_t, std::string> input_names;
  std::map<int32_t, std::string> output_names;
};

struct ModelDef {
  std::vector<SubgraphDef> subgraphs;
  std::vector<SignatureDef> signatures;
  std::map<std::string, std::string> metadata;
};

/// The format's spelling, such as "CONV_2D", or a custom operator's own name.
std::string OperatorName(const NodeDef& node);
/// NumPy's spelling, such as "float32".
std::string TypeName(TensorType type);

}  // namespace nnd::tflite
