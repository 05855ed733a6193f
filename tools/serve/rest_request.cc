// A tensor's data may come before its datatype, so the JSON is walked twice: for everything but the
// numbers, which are only counted, and then for the numbers.
#include "tools/serve/rest_request.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "tools/serve/json_walk.h"

namespace nnd::serve {
namespace {

using JsonType = JsonValue::Type;

/// A stretch of the JSON's scalars, which are numbered in order.
struct ScalarRange {
  size_t first = 0;
  size_t count = 0;
};

/// What has been read of an input or an output.
struct TensorOutline {
  std::optional<std::string> name;
  std::optional<std::string> datatype;
  std::optional<std::vector<int64_t>> shape;
  std::optional<ScalarRange> data;
  std::optional<uint64_t> binary_data_size;
  std::optional<bool> binary_data;
};

/// An input whose numbers are yet to be read.
struct UnfilledInput {
  size_t index;
  ScalarRange data;
};

Status ReadText(std::string_view key, const JsonValue& value, std::optional<std::string>& text) {
  if (value.type != JsonType::kString) {
    return BadData("'{}' is {}, expected a string", key, value.type_name());
  }
  if (value.text.size() > kMaxJsonTextBytes) {
    return BadData("'{}' is longer than {} bytes", key, kMaxJsonTextBytes);
  }
  text = value.text;
  return {};
}

Status ReadCount(std::string_view key, const JsonValue& value, uint64_t& count) {
  if (value.type != JsonType::kLargeInteger &&
      (value.type != JsonType::kInteger || value.integer < 0)) {
    return BadData("the parameter '{}' is not a whole number of at least 0", key);
  }
  count = static_cast<uint64_t>(value.integer);
  return {};
}

/// The first walk. A member that is null counts as absent, and unknown ones are skipped.
class OutlineReader final : public JsonVisitor {
 public:
  explicit OutlineReader(std::string_view binary) : binary_(binary) {}

  Status Visit(std::string_view key, const JsonValue& value) override {
    inner_ = Place::kSkipped;
    NND_TRY(Read(key, value));
    if (value.opens()) {
      places_.push_back(inner_);
    } else {
      ++scalars_;
    }
    return {};
  }

  Status Close() override {
    const Place closed = places_.back();
    places_.pop_back();
    if (closed == Place::kInput) return AddInput();
    if (closed == Place::kOutput) return AddOutput();
    if (closed != Place::kRequest) return {};
    if (!has_inputs_) return NoInputs();
    if (binary_.empty()) return {};
    return BadData("{} bytes at the end belong to no input", binary_.size());
  }

  RestRequest request;
  std::vector<UnfilledInput> unfilled;

 private:
  /// What a list or an object is.
  enum class Place : uint8_t {
    kOutside,
    kRequest,
    kParameters,
    kInputs,
    kOutputs,
    kInput,
    kOutput,
    kTensorParameters,
    kShape,
    kData,
    kSkipped,
  };

  static Status NoInputs() { return BadData("the request has no list of 'inputs'"); }

  Status Read(std::string_view key, const JsonValue& value) {
    const bool absent = value.type == JsonType::kNull;
    switch (places_.back()) {
      case Place::kData: return CountData(value);
      case Place::kOutside:
        inner_ = Place::kRequest;
        return value.type == JsonType::kObject ? Status() : NoInputs();
      case Place::kRequest: return absent ? Status() : ReadMember(key, value);
      case Place::kParameters: return absent ? Status() : ReadParameter(key, value);
      case Place::kInputs: return BeginTensor(Place::kInput, request.infer.inputs.size(), value);
      case Place::kOutputs: return BeginTensor(Place::kOutput, request.infer.outputs.size(), value);
      case Place::kInput: return absent ? Status() : ReadInputMember(key, value);
      case Place::kOutput: return absent ? Status() : ReadTensorMember(key, value);
      case Place::kTensorParameters: return absent ? Status() : ReadTensorParameter(key, value);
      case Place::kShape: return ReadDimension(value);
      default: return {};
    }
  }

  Status ReadMember(std::string_view key, const JsonValue& value) {
    if (key == "id" && value.type == JsonType::kString) return ReadText(key, value, request.id);
    if (key == "parameters" && value.type == JsonType::kObject) inner_ = Place::kParameters;
    if (key == "inputs") {
      if (value.type != JsonType::kList) return NoInputs();
      inner_ = Place::kInputs;
      has_inputs_ = true;
    }
    if (key == "outputs") {
      if (value.type != JsonType::kList) return BadData("'outputs' is not a list");
      inner_ = Place::kOutputs;
    }
    return {};
  }

  Status ReadParameter(std::string_view key, const JsonValue& value) {
    if (key == "priority") return ReadCount(key, value, request.infer.priority);
    if (key == "timeout") {
      uint64_t timeout_us = 0;
      NND_TRY(ReadCount(key, value, timeout_us));
      request.infer.deadline = DeadlineOfTimeout(timeout_us);
    }
    if (key == "binary_data_output" && value.type == JsonType::kBoolean) {
      request.binary_by_default = value.integer != 0;
    }
    return {};
  }

  Status BeginTensor(Place place, size_t earlier, const JsonValue& value) {
    const char* const list = place == Place::kInput ? "inputs" : "outputs";
    if (value.type != JsonType::kObject) {
      return BadData("'{}' holds {}, expected objects", list, value.type_name());
    }
    if (earlier == kMaxRequestTensors) {
      return BadData("there are more than {} {}", kMaxRequestTensors, list);
    }
    inner_ = place;
    tensor_ = {};
    return {};
  }

  Status ReadTensorMember(std::string_view key, const JsonValue& value) {
    if (key == "parameters" && value.type == JsonType::kObject) inner_ = Place::kTensorParameters;
    return key == "name" ? ReadText(key, value, tensor_.name) : Status();
  }

  Status ReadInputMember(std::string_view key, const JsonValue& value) {
    if (key == "datatype") return ReadText(key, value, tensor_.datatype);
    if (key == "shape") {
      if (value.type != JsonType::kList) return BadShape();
      inner_ = Place::kShape;
      tensor_.shape.emplace();
    }
    if (key == "data") {
      tensor_.data = ScalarRange{scalars_};
      data_level_ = places_.size();
      return CountData(value);
    }
    return ReadTensorMember(key, value);
  }

  Status ReadTensorParameter(std::string_view key, const JsonValue& value) {
    if (key == "binary_data_size") return ReadCount(key, value, tensor_.binary_data_size.emplace());
    if (key == "binary_data" && value.type == JsonType::kBoolean) {
      tensor_.binary_data = value.integer != 0;
    }
    return CheckTensorParameter(key);
  }

  Status ReadDimension(const JsonValue& value) {
    if (value.type != JsonType::kInteger) return BadShape();
    if (tensor_.shape->size() == kMaxRank) {
      return BadData("the shape of {} has more than {} dimensions", InputName(), kMaxRank);
    }
    tensor_.shape->push_back(value.integer);
    return {};
  }

  /// Data may be flat or nested.
  Status CountData(const JsonValue& value) {
    if (value.type == JsonType::kString || value.type == JsonType::kObject) {
      return BadData("{}: 'data' holds {}, expected numbers", InputName(), value.type_name());
    }
    if (value.type != JsonType::kList) {
      ++tensor_.data->count;
    } else if (places_.size() - data_level_ == kMaxRank) {
      return BadData("{}: 'data' nests more than {} deep", InputName(), kMaxRank);
    }
    inner_ = Place::kData;
    return {};
  }

  Status AddInput() {
    if (!tensor_.name) return BadData("{} has no 'name'", InputName());
    if (!tensor_.datatype) return BadData("{} has no 'datatype'", InputName());
    if (!tensor_.shape) return BadShape();
    NND_ASSIGN(InferInput input,
               InferInput::Declare(*tensor_.name, *tensor_.datatype, *tensor_.shape));
    if (const auto size = tensor_.binary_data_size) {
      if (*size > binary_.size()) {
        return BadData("{}: binary_data_size is {}, but only {} bytes follow", InputName(), *size,
                       binary_.size());
      }
      input.array.bytes = Bytes(std::as_bytes(std::span(binary_).first(*size)), nullptr);
      binary_.remove_prefix(*size);
    } else if (tensor_.data) {
      NND_TRY(input.CheckRoomFor(tensor_.data->count));
      unfilled.push_back({request.infer.inputs.size(), *tensor_.data});
    } else {
      return BadData("{} has no 'data'", InputName());
    }
    request.infer.inputs.push_back(std::move(input));
    return {};
  }

  Status AddOutput() {
    if (!tensor_.name) return BadData("output {} has no 'name'", request.infer.outputs.size());
    request.infer.outputs.push_back(*std::move(tensor_.name));
    request.binary_outputs.push_back(tensor_.binary_data);
    return {};
  }

  Status BadShape() const {
    return BadData("the shape of {} is not a list of whole numbers", InputName());
  }

  std::string InputName() const {
    return tensor_.name ? fmt::format("input '{}'", *tensor_.name)
                        : fmt::format("input {}", request.infer.inputs.size());
  }

  std::string_view binary_;  // What no input has taken yet.
  std::vector<Place> places_{Place::kOutside};
  Place inner_ = Place::kSkipped;  // Of the value being read, if it opens.
  TensorOutline tensor_;
  size_t data_level_ = 0;
  size_t scalars_ = 0;
  bool has_inputs_ = false;
};

Status PackReal(std::string_view text, TensorPacker& packer) {
  double real = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), real).ec != std::errc()) {
    // This tells too small from too large. A number in a tensor is followed by more JSON.
    real = std::strtod(text.data(), nullptr);  // NOLINT(bugprone-suspicious-stringview-data-usage)
  }
  return std::isinf(real) ? BadData("{:.40} is too large", text) : packer.Add(real);
}

Status PackScalar(const JsonValue& value, TensorPacker& packer) {
  switch (value.type) {
    case JsonType::kReal: return PackReal(value.text, packer);
    case JsonType::kNull: return packer.Add(std::nan(""));
    case JsonType::kLargeInteger: return packer.Add(static_cast<uint64_t>(value.integer));
    default: return packer.Add(value.integer);
  }
}

/// The second walk.
class NumberReader final : public JsonVisitor {
 public:
  /// Requires: each of `unfilled` has at least one number.
  NumberReader(std::span<const UnfilledInput> unfilled, std::span<InferInput> inputs)
      : unfilled_(unfilled), inputs_(inputs) {}

  Status Visit(std::string_view /*key*/, const JsonValue& value) override {
    if (value.opens() || unfilled_.empty()) return {};
    const auto& [index, data] = unfilled_.front();
    if (scalars_++ < data.first) return {};
    InferInput& input = inputs_[index];
    if (!packer_) packer_.emplace(input.array.type, data.count);
    if (const Status status = PackScalar(value, *packer_); !status.ok()) {
      return status.Within(fmt::format("input '{}'", input.name));
    }
    if (scalars_ == data.first + data.count) {
      input.array.bytes = packer_->bytes();
      packer_.reset();
      unfilled_ = unfilled_.subspan(1);
    }
    return {};
  }

  Status Close() override { return {}; }

 private:
  std::span<const UnfilledInput> unfilled_;
  std::span<InferInput> inputs_;
  std::optional<TensorPacker> packer_;
  size_t scalars_ = 0;
};

}  // namespace

Result<RestRequest> ReadRestRequest(std::string_view json, std::string_view binary) {
  OutlineReader outline(binary);
  NND_TRY(WalkJson(json, outline));
  std::erase_if(outline.unfilled, [](const UnfilledInput& input) { return input.data.count == 0; });
  if (!outline.unfilled.empty()) {
    NumberReader numbers(outline.unfilled, outline.request.infer.inputs);
    NND_TRY(WalkJson(json, numbers));
  }
  return std::move(outline.request);
}

}  // namespace nnd::serve
