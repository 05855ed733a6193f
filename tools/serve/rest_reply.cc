#include "tools/serve/rest_reply.h"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "core/base/printable.h"
#include "core/base/version.h"

namespace nnd::serve {
namespace {

using JsonList = boost::json::array;
using JsonObject = boost::json::object;

/// Such as "-2.2250738585072014e-308,".
constexpr size_t kMaxNumberChars = 25;
/// What follows or precedes a tensor should not make its string grow, which would copy it.
constexpr size_t kSpareReplyBytes = 4096;

/// Leaves the object open for more members.
std::string Unclosed(const JsonObject& object) {
  std::string text = serialize(object);
  text.pop_back();
  return text;
}

JsonList DimensionsJson(const Shape& shape) {
  JsonList list;
  for (const int64_t dim : Dimensions(shape)) list.emplace_back(dim);
  return list;
}

JsonObject TensorJson(const std::string& name, ElementType type, const Shape& shape) {
  JsonObject tensor;
  tensor["name"] = Printable(name);
  tensor["datatype"] = DatatypeName(type);
  tensor["shape"] = DimensionsJson(shape);
  return tensor;
}

/// JSON has no NaN or infinity; they become null.
void AppendReal(double value, std::string& json) {
  if (!std::isfinite(value)) {
    json += "null";
    return;
  }
  char digits[kMaxNumberChars];
  const std::string_view text(digits, std::to_chars(digits, std::end(digits), value).ptr);
  json += text;
  // Some readers choose a number's type by its spelling.
  if (std::ranges::none_of(text, [](char c) { return c == '.' || c == 'e'; })) json += ".0";
}

void AppendInteger(std::integral auto value, std::string& json) {
  char digits[kMaxNumberChars];
  json.append(digits, std::to_chars(digits, std::end(digits), value).ptr - digits);
}

/// A double would round it.
template <typename T>
T WideElement(const ArrayView& array, size_t index) {
  T value = 0;
  std::memcpy(&value, &array.bytes[index * sizeof value], sizeof value);
  return value;
}

void AppendValues(const ArrayView& array, std::string& json) {
  const char kind = Kind(array.type);
  const size_t count = array.size();
  // Only the pages that are written take memory.
  json.reserve(json.size() + count * kMaxNumberChars + kSpareReplyBytes);
  for (size_t i = 0; i < count; ++i) {
    if (i != 0) json += ',';
    if (kind == 'f') {
      AppendReal(array[i], json);
    } else if (kind == 'b') {
      json += array[i] != 0 ? "true" : "false";
    } else if (array.type == ElementType::kInt64) {
      AppendInteger(WideElement<int64_t>(array, i), json);
    } else if (array.type == ElementType::kUint64) {
      AppendInteger(WideElement<uint64_t>(array, i), json);
    } else {
      AppendInteger(static_cast<int64_t>(array[i]), json);
    }
  }
}

}  // namespace

std::string ErrorJson(std::string_view message) {
  JsonObject error;
  error["error"] = Printable(message.substr(0, kMaxMessageBytes));
  return serialize(error);
}

std::string ServerMetadataJson() {
  JsonObject server;
  server["name"] = kServerName;
  server["version"] = kVersion;
  server["extensions"] = JsonList(kExtensions.begin(), kExtensions.end());
  return serialize(server);
}

std::string ModelMetadataJson(const std::string& name, const HostedModel& model) {
  const auto describe = [](std::span<const Port> ports) {
    JsonList list;
    for (const Port& port : ports) list.emplace_back(TensorJson(port.name, port.type, port.shape));
    return list;
  };
  JsonObject metadata;
  metadata["name"] = name;
  metadata["versions"].emplace_array().emplace_back(kModelVersion);
  metadata["platform"] = model.platform();
  metadata["inputs"] = describe(model.inputs());
  metadata["outputs"] = describe(model.outputs());
  return serialize(metadata);
}

std::string ModelConfigJson(const std::string& name, const HostedModel& model) {
  const auto describe = [](std::span<const Port> ports) {
    JsonList list;
    for (const Port& port : ports) {
      JsonObject tensor;
      tensor["name"] = Printable(port.name);
      tensor["data_type"] = fmt::format("TYPE_{}", DatatypeName(port.type));
      tensor["dims"] = DimensionsJson(port.shape);
      list.emplace_back(std::move(tensor));
    }
    return list;
  };
  JsonObject config;
  config["name"] = name;
  config["platform"] = model.platform();
  config["max_batch_size"] = 0;
  config["input"] = describe(model.inputs());
  config["output"] = describe(model.outputs());
  return serialize(config);
}

RestReplyWriter::RestReplyWriter(const RestRequest& request) : request_(request) {
  JsonObject head;
  head["model_name"] = request.infer.model;
  head["model_version"] = kModelVersion;
  if (request.id) head["id"] = *request.id;
  json_ = Unclosed(head) + R"(,"outputs":[)";
}

void RestReplyWriter::Add(const std::string& name, const ArrayView& array) {
  const std::optional<bool> binary =
      request_.binary_outputs.empty() ? std::nullopt : request_.binary_outputs[outputs_];
  if (outputs_++ != 0) json_ += ',';
  json_ += Unclosed(TensorJson(name, array.type, array.shape));
  if (binary.value_or(request_.binary_by_default)) {
    json_ += fmt::format(R"(,"parameters":{{"binary_data_size":{}}}}})", array.bytes.size());
    if (!tensors_) tensors_.emplace();
    tensors_->reserve(tensors_->size() + array.bytes.size() + kSpareReplyBytes);
    tensors_->append(reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size());
  } else {
    json_ += R"(,"data":[)";
    AppendValues(array, json_);
    json_ += "]}";
  }
}

RestReply RestReplyWriter::Finish() && {
  json_ += "]}";
  if (!tensors_) return {std::move(json_)};
  tensors_->insert(0, json_);
  return {*std::move(tensors_), json_.size()};
}

}  // namespace nnd::serve
