// Field numbers are those of onnx.proto.
#include "client_lib/importers/onnx/reader.h"

#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "client_lib/importers/onnx/external_data.h"
#include "core/base/errors.h"

namespace nnd::onnx {
namespace {

using protozero::pbf_wire_type;
using Message = protozero::pbf_reader;

// A field's number and encoding, to switch on. One with an unexpected encoding is skipped.
constexpr uint32_t Number(uint32_t field) { return tag_and_type(field, pbf_wire_type::varint); }
constexpr uint32_t Fixed32(uint32_t field) { return tag_and_type(field, pbf_wire_type::fixed32); }
constexpr uint32_t Fixed64(uint32_t field) { return tag_and_type(field, pbf_wire_type::fixed64); }
constexpr uint32_t Nested(uint32_t field) {
  return tag_and_type(field, pbf_wire_type::length_delimited);
}

std::string_view Text(Message& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

std::span<const std::byte> Raw(Message& message) { return std::as_bytes(std::span(Text(message))); }

std::string_view Domain(Message& message) {
  const std::string_view domain = Text(message);
  return domain == "ai.onnx" ? std::string_view() : domain;
}

void AppendInts(Message& message, std::vector<int64_t>& values) {
  if (message.wire_type() == pbf_wire_type::varint) return values.push_back(message.get_int64());
  for (const int64_t value : message.get_packed_int64()) values.push_back(value);
}

void AppendFloats(Message& message, std::vector<float>& values) {
  if (message.wire_type() == pbf_wire_type::fixed32) return values.push_back(message.get_float());
  for (const float value : message.get_packed_float()) values.push_back(value);
}

void ReadOpset(Message message, int64_t& standard_opset) {
  std::string_view domain;
  int64_t version = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case Nested(1): domain = Domain(message); break;
      case Number(2): version = message.get_int64(); break;
      default: message.skip();
    }
  }
  if (domain.empty()) standard_opset = version;
}

std::vector<int64_t> ReadDims(Message shape) {
  std::vector<int64_t> dims;
  while (shape.next(1, pbf_wire_type::length_delimited)) {
    Message dim = shape.get_message();
    const int64_t size = dim.next(1, pbf_wire_type::varint) ? dim.get_int64() : kUnknownDim;
    dims.push_back(std::max(size, kUnknownDim));
  }
  return dims;
}

void ReadType(Message type, ValueDef& value) {
  if (!type.next(1, pbf_wire_type::length_delimited)) return;
  for (Message tensor = type.get_message(); tensor.next();) {
    switch (tensor.tag_and_type()) {
      case Number(1): value.type = static_cast<DataType>(tensor.get_int32()); break;
      case Nested(2): value.dims = ReadDims(tensor.get_message()); break;
      default: tensor.skip();
    }
  }
}

ValueDef ReadValue(Message message) {
  ValueDef value;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case Nested(1): value.name = Text(message); break;
      case Nested(2): ReadType(message.get_message(), value); break;
      default: message.skip();
    }
  }
  return value;
}

/// The places where a TensorProto may keep its values.
struct TensorStorage {
  std::span<const std::byte> raw;
  std::vector<int64_t> ints;
  std::vector<float> floats;
  bool external = false;
  std::string_view location;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

std::pair<std::string_view, std::string_view> ReadEntry(Message entry) {
  std::string_view key;
  std::string_view text;
  while (entry.next()) {
    switch (entry.tag_and_type()) {
      case Nested(1): key = Text(entry); break;
      case Nested(2): text = Text(entry); break;
      default: entry.skip();
    }
  }
  return {key, text};
}

Status ReadExternalEntry(Message entry, TensorStorage& storage) {
  const auto [key, text] = ReadEntry(entry);
  if (key == "location") storage.location = text;
  if (key != "offset" && key != "length") return {};
  uint64_t& number = key == "offset" ? storage.offset : storage.length.emplace();
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    return BadData("the external data's {} is '{}', expected a number", key, text);
  }
  return {};
}

/// The low `size` bytes of each value.
Bytes PackInts(const std::vector<int64_t>& values, size_t size) {
  std::vector<std::byte> packed(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) std::memcpy(&packed[i * size], &values[i], size);
  return Bytes::Of(packed);
}

class Reader {
 public:
  Reader(const Bytes& file, const std::string& path, FileAccess access)
      : file_(std::make_shared<const Bytes>(file)), external_(path, access) {}

  Result<ModelDef> ReadModel() {
    ModelDef model;
    bool has_graph = false;
    for (Message message(reinterpret_cast<const char*>(file_->data()), file_->size());
         message.next();) {
      switch (message.tag_and_type()) {
        case Nested(7):
          if (std::exchange(has_graph, true)) return BadData("the ONNX model has two graphs");
          NND_TRY(ReadGraph(message.get_message(), 1, model.graph));
          break;
        case Nested(8): ReadOpset(message.get_message(), model.opset); break;
        case Nested(14):
          NND_TRY(Count());
          model.metadata.push_back(ReadEntry(message.get_message()));
          break;
        case Nested(25):
          NND_TRY(Count());
          NND_TRY(ReadFunction(message.get_message(), model.functions.emplace_back()));
          break;
        default: message.skip();
      }
    }
    if (!has_graph) return BadData("the file is not an ONNX model: it has no graph");
    return model;
  }

 private:
  Status Count() {
    if (++messages_ <= kMaxMessages) return {};
    return BadData("the model has more nodes, attributes and values than the limit of {}",
                   kMaxMessages);
  }

  Status ReadGraph(Message message, size_t depth, GraphDef& graph) {
    if (depth > kMaxDepth) return BadData("graphs nest deeper than the limit of {}", kMaxDepth);
    while (message.next()) {
      NND_TRY(Count());
      switch (message.tag_and_type()) {
        case Nested(1): NND_TRY(ReadNode(message.get_message(), depth, graph)); break;
        case Nested(5):
          NND_TRY(ReadTensor(message.get_message(), graph.initializers.emplace_back()));
          break;
        case Nested(11): graph.inputs.push_back(ReadValue(message.get_message())); break;
        case Nested(12): graph.outputs.push_back(ReadValue(message.get_message())); break;
        case Nested(13): graph.values.push_back(ReadValue(message.get_message())); break;
        case Nested(15): return Unsupported("sparse initializers are not supported");
        default: message.skip();
      }
    }
    return SortNodes(graph);
  }

  Status ReadFunction(Message message, FunctionDef& function) {
    while (message.next()) {
      NND_TRY(Count());
      switch (message.tag_and_type()) {
        case Nested(1): function.name = Text(message); break;
        case Nested(4): function.body.inputs.push_back({Text(message)}); break;
        case Nested(5): function.body.outputs.push_back({Text(message)}); break;
        case Nested(7): NND_TRY(ReadNode(message.get_message(), 1, function.body)); break;
        case Nested(9): ReadOpset(message.get_message(), function.opset); break;
        case Nested(10): function.domain = Domain(message); break;
        case Nested(11):
          NND_TRY(ReadAttribute(message.get_message(), 1, function.defaults.emplace_back()));
          break;
        case Nested(13): function.overload = Text(message); break;
        default: message.skip();
      }
    }
    return SortNodes(function.body);
  }

  Status ReadNode(Message message, size_t depth, GraphDef& graph) {
    NodeDef& node = graph.nodes.emplace_back();
    while (message.next()) {
      switch (message.tag_and_type()) {
        case Nested(1): node.inputs.push_back(Text(message)); break;
        case Nested(2): node.outputs.push_back(Text(message)); break;
        case Nested(3): node.name = Text(message); break;
        case Nested(4): node.op_type = Text(message); break;
        case Nested(5):
          NND_TRY(Count());
          NND_TRY(ReadAttribute(message.get_message(), depth, node.attributes.emplace_back()));
          break;
        case Nested(7): node.domain = Domain(message); break;
        case Nested(8): node.overload = Text(message); break;
        default: message.skip();
      }
    }
    return EmbedContext(node);
  }

  /// A driver cannot open a client's files, so it gets the contents in place of the name.
  Status EmbedContext(NodeDef& node) {
    const std::optional<size_t> index = FindContextFile(node);
    if (!index) return {};
    AttributeDef& context = node.attributes[*index];
    NND_ASSIGN(const Bytes file, external_.ReadAll(context.strings[0]));
    context.strings = {{reinterpret_cast<const char*>(file.data()), file.size()}};
    context.owner = std::make_shared<const Bytes>(file);
    std::ranges::find(node.attributes, "embed_mode", &AttributeDef::name)->ints = {1};
    return {};
  }

  Status ReadAttribute(Message message, size_t depth, AttributeDef& attribute) {
    attribute.owner = file_;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case Nested(1): attribute.name = Text(message); break;
        case Fixed32(2):
        case Fixed32(7):
        case Nested(7): AppendFloats(message, attribute.floats); break;
        case Number(3):
        case Number(8):
        case Nested(8): AppendInts(message, attribute.ints); break;
        case Nested(4):
        case Nested(9): attribute.strings.push_back(Text(message)); break;
        case Nested(5): {
          const auto tensor = std::make_shared<TensorDef>();
          attribute.tensor = tensor;
          NND_TRY(ReadTensor(message.get_message(), *tensor));
          break;
        }
        case Nested(6): {
          const auto graph = std::make_shared<GraphDef>();
          attribute.graph = graph;
          NND_TRY(ReadGraph(message.get_message(), depth + 1, *graph));
          break;
        }
        case Nested(21): attribute.reference = Text(message); break;
        default: message.skip();
      }
    }
    return {};
  }

  Status ReadTensor(Message message, TensorDef& tensor) {
    TensorStorage storage;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case Number(1):
        case Nested(1): AppendInts(message, tensor.dims); break;
        case Number(2): tensor.type = static_cast<DataType>(message.get_int32()); break;
        case Fixed32(4): AppendFloats(message, storage.floats); break;
        case Fixed64(10): storage.ints.push_back(message.get_sfixed64()); break;
        // Packed floats and doubles look just like raw data.
        case Nested(4):
        case Nested(9):
        case Nested(10): storage.raw = Raw(message); break;
        case Number(5):
        case Nested(5):
        case Number(7):
        case Nested(7): AppendInts(message, storage.ints); break;
        case Nested(8): tensor.name = Text(message); break;
        case Nested(13): NND_TRY(ReadExternalEntry(message.get_message(), storage)); break;
        case Number(14): storage.external = message.get_int32() == 1; break;
        default: message.skip();
      }
    }
    const Status status = LoadValues(storage, tensor);
    return status.ok() ? status : status.Within(fmt::format("tensor '{}'", tensor.name));
  }

  Status LoadValues(const TensorStorage& storage, TensorDef& tensor) {
    tensor.four_bit = tensor.type == DataType::kInt4 || tensor.type == DataType::kUint4;
    if (tensor.four_bit) {
      tensor.type = tensor.type == DataType::kInt4 ? DataType::kInt8 : DataType::kUint8;
    }
    const Result<OperandType> type = ToOperandType(tensor.type);
    // The lowering lists it with whatever else is unsupported.
    if (!type.ok()) return {};
    NND_ASSIGN(const Shape shape, Shape::Checked(tensor.dims));
    if (!shape.known()) return BadData("it has a negative dimension");
    const uint64_t held_bytes = SizeBytes(*type, shape);
    const uint64_t size_bytes = tensor.four_bit ? (held_bytes + 1) / 2 : held_bytes;
    if (storage.external) {
      NND_ASSIGN(tensor.data, external_.Read(storage.location, storage.offset,
                                             storage.length.value_or(size_bytes)));
    } else if (!storage.ints.empty()) {
      tensor.data = PackInts(storage.ints, ElementBytes(*type));
    } else {
      tensor.data = storage.floats.empty() ? Bytes(storage.raw, file_) : Bytes::Of(storage.floats);
    }
    if (tensor.data.size() != size_bytes) {
      return BadData("it holds {} bytes, expected {} for shape {}", tensor.data.size(), size_bytes,
                     ToString(shape));
    }
    if (tensor.four_bit) {
      tensor.data = WidenNibbles(tensor.data, held_bytes, tensor.type == DataType::kInt8);
    }
    return {};
  }

  std::shared_ptr<const Bytes> file_;
  ExternalData external_;
  size_t messages_ = 0;
};

}  // namespace

Result<ModelDef> ReadModel(const Bytes& file, const std::string& path, FileAccess access) {
  try {
    return Reader(file, path, access).ReadModel();
  } catch (const protozero::exception& error) {
    return BadData("the file is truncated, or is not an ONNX model ({})", error.what());
  }
}

}  // namespace nnd::onnx
