#include "driver_sdk/onnx/encoder.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cstring>

#include "core/base/errors.h"
#include "core/base/version.h"
#include "core/ops/view.h"

namespace nnd::onnx_writer {
namespace {

using Message = protozero::pbf_writer;

constexpr int64_t kIrVersion = 10;
/// Protobuf's limit, less room for the nodes.
constexpr uint64_t kMostInlineBytes = uint64_t{15} << 27;

// Field numbers, by message.
enum ModelField {
  kModelIrVersion = 1,
  kModelProducer,
  kModelRelease,
  kModelGraph = 7,
  kModelOpset
};
enum OpsetField { kOpsetVersion = 2 };
enum GraphField {
  kGraphNode = 1,
  kGraphName,
  kGraphInitializer = 5,
  kGraphInput = 11,
  kGraphOutput
};
enum NodeField { kNodeInput = 1, kNodeOutput, kNodeName, kNodeType, kNodeAttribute };
enum AttributeField {
  kAttributeName = 1,
  kAttributeFloat,
  kAttributeInt,
  kAttributeText,
  kAttributeGraph = 6,
  kAttributeFloats,
  kAttributeInts,
  kAttributeTexts,
  kAttributeType = 20,
};
enum TensorField {
  kTensorDims = 1,
  kTensorType,
  kTensorName = 8,
  kTensorData,
  kTensorExternal = 13,
  kTensorLocation,
};
enum EntryField { kEntryKey = 1, kEntryValue };
enum PortField { kPortName = 1, kPortType };
enum TypeField { kTypeTensor = 1, kTypeElement = 1, kTypeShape, kShapeDim = 1, kDimValue = 1 };

Bytes Reordered(const Initializer& constant, const Shape& shape) {
  const AxisStrides source = DenseStrides(constant.shape);
  const AxisStrides target = DenseStrides(shape);
  bool moves = false;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    moves |= shape[axis] > 1 && source[constant.order[axis]] != target[axis];
  }
  if (!moves) return constant.bytes;
  const size_t width = constant.bytes.size() / shape.elements();
  const auto result = std::make_shared<std::vector<std::byte>>(constant.bytes.size());
  AxisStrides position{};
  int64_t from = 0;
  for (size_t to = 0; to < result->size(); to += width) {
    std::memcpy(&(*result)[to], constant.bytes.data() + from * width, width);
    for (size_t axis = shape.rank(); axis-- > 0;) {
      const int64_t stride = source[constant.order[axis]];
      from += stride;
      if (++position[axis] < shape[axis]) break;
      from -= stride * std::exchange(position[axis], 0);
    }
  }
  return {*result, result};
}

/// ONNX has only 0 and 1.
Bytes AsBooleans(const Bytes& bytes) {
  std::vector<uint8_t> values;
  for (const uint8_t value : bytes.as<uint8_t>()) values.push_back(value != 0 ? 1 : 0);
  return Bytes::Of(values);
}

class Encoder {
 public:
  Encoder(const std::map<uint32_t, std::string>& names, size_t external_bytes, OnnxModel& model)
      : names_(names),
        external_bytes_(std::max(external_bytes, kMostSmallBytes + 1)),
        model_(model) {}

  Status AddModel(const Draft& draft) {
    uint64_t inline_bytes = 0;
    for (const Initializer& constant : draft.main().initializers) {
      if (constant.bytes.size() < external_bytes_) inline_bytes += constant.bytes.size();
    }
    if (inline_bytes > kMostInlineBytes) {
      return Unsupported("the constants take {} bytes, and ONNX holds {} without external data",
                         inline_bytes, kMostInlineBytes);
    }
    Message model(model_.proto);
    model.add_int64(kModelIrVersion, kIrVersion);
    model.add_string(kModelProducer, "nnd");
    model.add_string(kModelRelease, std::string(kVersion));
    Message(model, kModelOpset).add_int64(kOpsetVersion, kOnnxOpset);
    Message graph(model, kModelGraph);
    AddBody(graph, draft.main());
    return {};
  }

 private:
  std::string NameOf(Value value) const {
    if (!value) return {};
    const auto found = names_.find(value.id);
    return found != names_.end() ? found->second : fmt::format("t{}", value.id);
  }

  void AddBody(Message& graph, const Body& body) {
    graph.add_string(kGraphName, fmt::format("graph{}", serial_++));
    for (const Node& node : body.nodes) AddNode({graph, kGraphNode}, node);
    for (const Initializer& constant : body.initializers) {
      AddInitializer({graph, kGraphInitializer}, constant);
    }
    for (const Port& port : body.inputs) AddPort({graph, kGraphInput}, port);
    for (const Port& port : body.outputs) AddPort({graph, kGraphOutput}, port);
  }

  void AddNode(Message message, const Node& node) {
    for (const Value input : node.inputs) message.add_string(kNodeInput, NameOf(input));
    for (const Value output : node.outputs) message.add_string(kNodeOutput, NameOf(output));
    message.add_string(kNodeName, fmt::format("{}{}_{}", kNodePrefix, node.origin, serial_++));
    message.add_string(kNodeType, std::string(node.type));
    for (const NodeAttribute& attribute : node.attributes) {
      Message inner(message, kNodeAttribute);
      inner.add_string(kAttributeName, std::string(attribute.name));
      const AttributeField field =
          std::visit([&](const auto& value) { return AddValue(inner, value); }, attribute.value);
      // The codes of these types are each one below the number of their field.
      inner.add_enum(kAttributeType, field - 1);
    }
  }

  static AttributeField AddValue(Message& message, int64_t value) {
    message.add_int64(kAttributeInt, value);
    return kAttributeInt;
  }
  static AttributeField AddValue(Message& message, float value) {
    message.add_float(kAttributeFloat, value);
    return kAttributeFloat;
  }
  static AttributeField AddValue(Message& message, std::string_view value) {
    message.add_string(kAttributeText, std::string(value));
    return kAttributeText;
  }
  static AttributeField AddValue(Message& message, const Longs& values) {
    for (const int64_t value : values) message.add_int64(kAttributeInts, value);
    return kAttributeInts;
  }
  static AttributeField AddValue(Message& message, const std::vector<float>& values) {
    for (const float value : values) message.add_float(kAttributeFloats, value);
    return kAttributeFloats;
  }
  static AttributeField AddValue(Message& message, const std::vector<std::string_view>& values) {
    for (const auto value : values) message.add_string(kAttributeTexts, std::string(value));
    return kAttributeTexts;
  }
  AttributeField AddValue(Message& message, const std::shared_ptr<Body>& body) {
    Message graph(message, kAttributeGraph);
    AddBody(graph, *body);
    return kAttributeGraph;
  }

  void AddPort(Message message, const Port& port) const {
    message.add_string(kPortName, NameOf(port.value));
    Message type(message, kPortType);
    Message tensor(type, kTypeTensor);
    tensor.add_int32(kTypeElement, static_cast<int32_t>(port.value.type));
    if (!port.shape.has_rank()) return;
    // Made apart, because a nested writer drops a message that stays empty.
    std::string shape;
    for (const int64_t size : port.shape) {
      std::string dim;
      if (size != kUnknownDim) Message(dim).add_int64(kDimValue, size);
      Message(shape).add_message(kShapeDim, dim);
    }
    tensor.add_message(kTypeShape, shape);
  }

  void AddInitializer(Message message, const Initializer& constant) {
    Shape shape = constant.shape;
    for (size_t axis = 0; axis < constant.order.size(); ++axis) {
      shape[axis] = constant.shape[constant.order[axis]];
    }
    Bytes bytes = constant.order.empty() ? constant.bytes : Reordered(constant, shape);
    if (constant.value.type == Element::kBool) bytes = AsBooleans(bytes);
    for (const int64_t size : shape) message.add_int64(kTensorDims, size);
    message.add_int32(kTensorType, static_cast<int32_t>(constant.value.type));
    const std::string name = NameOf(constant.value);
    message.add_string(kTensorName, name);
    if (bytes.size() < external_bytes_) {
      message.add_bytes(kTensorData, bytes.as<char>().data(), bytes.size());
      return;
    }
    const auto add_entry = [&](const char* key, const std::string& value) {
      Message entry(message, kTensorExternal);
      entry.add_string(kEntryKey, key);
      entry.add_string(kEntryValue, value);
    };
    add_entry("location", name + ".bin");
    add_entry("length", std::to_string(bytes.size()));
    message.add_enum(kTensorLocation, 1);
    model_.external_data.push_back({name + ".bin", std::move(bytes)});
  }

  const std::map<uint32_t, std::string>& names_;
  const size_t external_bytes_;
  OnnxModel& model_;
  uint64_t serial_ = 0;
};

}  // namespace

Status Encode(const Draft& draft, const std::map<uint32_t, std::string>& names,
              size_t external_bytes, OnnxModel& model) {
  return Encoder(names, external_bytes, model).AddModel(draft);
}

}  // namespace nnd::onnx_writer
