// An ONNX model while it is being written. It knows nothing of nnd's operations.
#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "nnd/graph.h"

namespace nnd::onnx_writer {

/// ONNX's TensorProto.DataType.
enum class Element : int32_t {
  kNone = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kHalf = 10,
  kDouble = 11,
  kUint32 = 12,
};

Element ElementOf(OperandType type);

inline bool IsFloat(Element type) {
  return type == Element::kFloat || type == Element::kHalf || type == Element::kDouble;
}

using Longs = std::vector<int64_t>;

/// Constants up to this size are small: parameters, rather than weights.
inline constexpr size_t kMostSmallBytes = 256;

/// A tensor of the model. The default stands for an optional input that is not given.
struct Value {
  uint32_t id = 0;
  Element type{};

  explicit operator bool() const { return id != 0; }
};

struct Body;

/// Names and texts are literals.
struct NodeAttribute {
  template <std::integral T>
  NodeAttribute(std::string_view key, T number) : name(key), value(static_cast<int64_t>(number)) {}
  template <typename T>
  NodeAttribute(std::string_view key, T other) : name(key), value(std::move(other)) {}

  std::string_view name;
  std::variant<int64_t, float, std::string_view, Longs, std::vector<float>,
               std::vector<std::string_view>, std::shared_ptr<Body>>
      value;
};
using Attributes = std::vector<NodeAttribute>;

struct Node {
  std::string_view type;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  Attributes attributes;
  uint32_t origin = 0;  ///< The operation of the main subgraph that it is written for.
};

struct Port {
  Value value;
  Shape shape = Shape::UnknownRank();
};

/// `bytes` holds a tensor of `shape`, whose axes the model has in `order`, unless that is empty.
struct Initializer {
  Value value;
  Bytes bytes;
  Shape shape;
  Longs order;
};

/// The main graph, a branch or a loop's body. The inner ones can read the values of the outer.
struct Body {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Node> nodes;
  std::vector<Initializer> initializers;
};

class Draft {
 public:
  explicit Draft(bool unsigned_weights = false) : unsigned_weights_(unsigned_weights) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  /// A value that is yet to become a port or a node's output.
  Value NewValue(Element type) { return {++value_count_, type}; }

  /// A large constant is written once, in the main graph. A small one is written once in each body
  /// that uses it, where optimizers expect it.
  Value Constant(Element type, const Shape& shape, Bytes bytes, Longs order = {});
  Value Scalar(Element type, double number);
  Value Vector(const Longs& values);
  Value Vector(const std::vector<float>& values);

  /// Adds a node whose output has the type of its first input.
  Value Emit(std::string_view type, std::vector<Value> inputs, Attributes attributes = {});
  Value EmitAs(Element output, std::string_view type, std::vector<Value> inputs,
               Attributes attributes = {});
  std::vector<Value> EmitAll(const std::vector<Element>& outputs, std::string_view type,
                             std::vector<Value> inputs, Attributes attributes = {});

  /// Adds nothing if `x` has that type.
  Value Cast(Value x, Element type);
  /// Stored weights, or their zero point, in the type that OnnxOptions::unsigned_weights asks for.
  Value AsWeights(Value stored);
  /// A size of 0 means 0, and -1 the rest.
  Value Reshape(Value x, std::span<const int64_t> dims);
  Value Clip(Value x, double min, double max);
  /// Of `x` and a scalar of its type.
  Value With(std::string_view type, Value x, double number);
  Value Test(std::string_view type, Value a, Value b) {
    return EmitAs(Element::kBool, type, {a, b});
  }
  Value Where(Value condition, Value a, Value b) {
    return EmitAs(a.type, "Where", {condition, a, b});
  }

  /// Nodes go to a new inner body for as long as this lives.
  class Inner {
   public:
    explicit Inner(Draft& draft) : draft_(draft), outer_(draft.current_) {
      draft.current_ = body.get();
    }
    Inner(const Inner&) = delete;
    Inner& operator=(const Inner&) = delete;
    ~Inner() { draft_.current_ = outer_; }

    Value AddInput(Element type, const Shape& shape = Shape::UnknownRank());
    void AddOutput(Value value, const Shape& shape = Shape::UnknownRank());

    const std::shared_ptr<Body> body = std::make_shared<Body>();

   private:
    Draft& draft_;
    Body* const outer_;
  };

  void set_origin(uint32_t operation) { origin_ = operation; }
  uint32_t value_count() const { return value_count_; }
  Body& main() { return main_; }
  const Body& main() const { return main_; }

 private:
  /// Small constants are told apart by their contents, and large ones by their address.
  using ConstantKey = std::tuple<const Body*, Element, Longs, Longs, std::string, const std::byte*>;

  const bool unsigned_weights_;
  Body main_;
  Body* current_ = &main_;
  std::map<ConstantKey, Value> constants_;
  uint32_t value_count_ = 0;
  uint32_t origin_ = 0;
};

}  // namespace nnd::onnx_writer
