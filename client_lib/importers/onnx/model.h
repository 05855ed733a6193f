// An ONNX model as plain data: what the reader produces and the lowering consumes. Names view
// memory that the producer keeps alive.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nnd/graph.h"

namespace nnd::onnx {

/// How deeply graphs and function calls may nest.
inline constexpr size_t kMaxDepth = 32;

/// ONNX's element types. Those that nnd lacks are left unnamed.
enum class DataType : int32_t {
  kNotATensor = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint4 = 21,
  kInt4 = 22,
};

/// The tensor type that holds `type`, or kUnsupported.
Result<OperandType> ToOperandType(DataType type);

struct TensorDef {
  std::string_view name;
  DataType type{};
  std::vector<int64_t> dims;
  Bytes data;             ///< As `ToOperandType(type)` stores it, perhaps unaligned.
  bool four_bit = false;  ///< Whether the file has it so; `type` and `data` are then of 8 bits.
};

struct ValueDef {
  std::string_view name;
  DataType type{};
  std::optional<std::vector<int64_t>> dims;  ///< kUnknownDim where symbolic.
};

struct GraphDef;

/// A single number or string is a list of one.
struct AttributeDef {
  std::string_view name;
  std::string_view reference;  ///< In a function: the caller's attribute that this stands for.
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string_view> strings;
  std::shared_ptr<const TensorDef> tensor;
  std::shared_ptr<const GraphDef> graph;
  /// Keeps `strings` alive for as long as a constant views one, unless the producer does.
  std::shared_ptr<const void> owner;
};

struct NodeDef {
  std::string_view name;
  std::string_view domain;  ///< Empty for the standard operators.
  std::string_view op_type;
  std::string_view overload;
  std::vector<std::string_view> inputs;  ///< An empty name is an omitted one, as in `outputs`.
  std::vector<std::string_view> outputs;
  std::vector<AttributeDef> attributes;
};

struct GraphDef {
  std::vector<NodeDef> nodes;  ///< Each comes after those that write its inputs.
  std::vector<TensorDef> initializers;
  std::vector<ValueDef> inputs;
  std::vector<ValueDef> outputs;
  std::vector<ValueDef> values;  ///< What is declared of others, which need not be all.
};

struct FunctionDef {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  int64_t opset = 0;  ///< Of the standard operators; 0 for the model's.
  std::vector<AttributeDef> defaults;
  GraphDef body;
};

struct ModelDef {
  int64_t opset = 0;
  GraphDef graph;
  std::vector<FunctionDef> functions;
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
};

/// "Conv", or "com.microsoft.QLinearAdd".
std::string QualifiedName(std::string_view domain, std::string_view op_type);

/// If `node` is an EPContext that names a file instead of holding its compiled program, the
/// position of the attribute with that name.
std::optional<size_t> FindContextFile(const NodeDef& node);

/// Initializers may be listed as inputs too, but are constants.
std::vector<const ValueDef*> TrueInputs(const GraphDef& graph);

/// Gives each of `count` integers of 4 bits a byte. `packed` holds two in a byte, the first in its
/// low half.
Bytes WidenNibbles(const Bytes& packed, size_t count, bool is_signed);

/// Establishes the order of GraphDef::nodes, keeping the present one where it can. Fails on a cycle
/// and on a value that two nodes write.
Status SortNodes(GraphDef& graph);

}  // namespace nnd::onnx
