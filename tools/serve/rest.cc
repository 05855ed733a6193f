#include "tools/serve/rest.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

#include "core/base/version.h"

namespace nnd::serve {
namespace {

// Copying, comparing or printing a value recurses, and a request may nest without limit. So parts
// of a request are only ever looked at through references.
using Json = nlohmann::json;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Null if there is none.
const Json& Member(const Json& object, const char* key) {
  static const Json missing;
  const auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

Result<std::string> Text(const Json& object, const char* key) {
  const Json& value = Member(object, key);
  if (!value.is_string()) return BadData("'{}' is {}, expected a string", key, value.type_name());
  return value.get<std::string>();
}

/// 0 if it is absent.
Result<uint64_t> Count(const Json& parameters, const char* key) {
  const Json& value = Member(parameters, key);
  if (value.is_null()) return uint64_t{0};
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  return BadData("the parameter '{}' is not a whole number of at least 0", key);
}

bool Flag(const Json& parameters, const char* key, bool otherwise) {
  const Json& value = Member(parameters, key);
  return value.is_boolean() ? value.get<bool>() : otherwise;
}

Status CheckParameters(const Json& parameters) {
  if (!parameters.is_object()) return {};
  for (const auto& parameter : parameters.items()) NND_TRY(CheckTensorParameter(parameter.key()));
  return {};
}

/// Data may be flat or nested.
Status Pack(const Json& data, size_t depth, TensorPacker& packer) {
  if (data.is_number_unsigned()) return packer.Add(data.get<uint64_t>());
  if (data.is_number_integer()) return packer.Add(data.get<int64_t>());
  if (data.is_number_float()) return packer.Add(data.get<double>());
  if (data.is_boolean()) return packer.Add(int64_t{data.get<bool>()});
  if (!data.is_array()) return BadData("'data' holds {}, expected numbers", data.type_name());
  if (depth == kMaxRank) return BadData("'data' nests more than {} deep", kMaxRank);
  for (const Json& element : data) NND_TRY(Pack(element, depth + 1, packer));
  return {};
}

/// Takes the input's bytes, if it has any, from the front of `binary`.
Result<Bytes> ReadData(const Json& tensor, ElementType type, std::string_view& binary) {
  const Json& parameters = Member(tensor, "parameters");
  NND_TRY(CheckParameters(parameters));
  if (Member(parameters, "binary_data_size").is_null()) {
    TensorPacker packer(type);
    NND_TRY(Pack(Member(tensor, "data"), 0, packer));
    return packer.Finish();
  }
  NND_ASSIGN(const uint64_t size, Count(parameters, "binary_data_size"));
  if (size > binary.size()) {
    return BadData("binary_data_size is {}, but only {} bytes follow", size, binary.size());
  }
  const Bytes bytes(std::as_bytes(std::span(binary).first(size)), nullptr);
  binary.remove_prefix(size);
  return bytes;
}

Result<InferInput> ReadInput(const Json& tensor, std::string_view& binary) {
  NND_ASSIGN(std::string name, Text(tensor, "name"));
  NND_ASSIGN(const std::string datatype, Text(tensor, "datatype"));
  const Json& shape = Member(tensor, "shape");
  if (!shape.is_array() || !std::ranges::all_of(shape, &Json::is_number_integer)) {
    return BadData("the shape of input '{}' is not a list of whole numbers", name);
  }
  NND_ASSIGN(InferInput input,
             InferInput::Declare(std::move(name), datatype, shape.get<std::vector<int64_t>>()));
  const Result<Bytes> bytes = ReadData(tensor, input.array.type, binary);
  NND_TRY(bytes.status().Within(fmt::format("input '{}'", input.name)));
  input.array.bytes = *bytes;
  return input;
}

/// `binary_outputs` gets, for each output that is named, whether it is wanted as bytes.
Status ReadRequest(const Json& json, std::string_view binary, InferRequest& request,
                   std::vector<bool>& binary_outputs) {
  const Json& parameters = Member(json, "parameters");
  NND_ASSIGN(request.priority, Count(parameters, "priority"));
  NND_ASSIGN(request.timeout_us, Count(parameters, "timeout"));
  const Json& inputs = Member(json, "inputs");
  const Json& outputs = Member(json, "outputs");
  if (!inputs.is_array()) return BadData("the request has no list of 'inputs'");
  if (!outputs.is_array() && !outputs.is_null()) return BadData("'outputs' is not a list");
  for (const Json& tensor : inputs) {
    NND_ASSIGN(request.inputs.emplace_back(), ReadInput(tensor, binary));
  }
  if (!binary.empty()) return BadData("{} bytes at the end belong to no input", binary.size());
  for (const Json& tensor : outputs) {
    NND_ASSIGN(request.outputs.emplace_back(), Text(tensor, "name"));
    const Json& own = Member(tensor, "parameters");
    NND_TRY(CheckParameters(own));
    binary_outputs.push_back(
        Flag(own, "binary_data", Flag(parameters, "binary_data_output", false)));
  }
  return {};
}

/// JSON has no NaN or infinity; they become null.
Json Values(const ArrayView& array) {
  Json values = Json::array();
  for (size_t i = 0; i < array.size(); ++i) {
    if (array.type == ElementType::kInt64) {  // A double would round it.
      int64_t value = 0;
      std::memcpy(&value, &array.bytes[i * sizeof value], sizeof value);
      values.push_back(value);
    } else if (Kind(array.type) == 'f') {
      values.push_back(array[i]);
    } else if (Kind(array.type) == 'b') {
      values.push_back(array[i] != 0);
    } else {
      values.push_back(static_cast<int64_t>(array[i]));
    }
  }
  return values;
}

Json Describe(const std::string& name, ElementType type, const Shape& shape) {
  return {{"name", name}, {"datatype", DatatypeName(type)}, {"shape", Dimensions(shape)}};
}

}  // namespace

std::string ErrorJson(std::string_view message) { return Dump({{"error", message}}); }

std::string ServerMetadataJson() {
  return Dump({{"name", kServerName}, {"version", kVersion}, {"extensions", kExtensions}});
}

std::string ModelMetadataJson(const std::string& name, const HostedModel& model) {
  const auto describe = [](const std::vector<Port>& ports) {
    Json list = Json::array();
    for (const Port& port : ports) list.push_back(Describe(port.name, port.type, port.shape));
    return list;
  };
  return Dump({{"name", name},
               {"versions", Json::array({kModelVersion})},
               {"platform", model.platform()},
               {"inputs", describe(model.ports().inputs)},
               {"outputs", describe(model.ports().outputs)}});
}

std::string ModelConfigJson(const std::string& name, const HostedModel& model) {
  const auto describe = [](const std::vector<Port>& ports) {
    Json list = Json::array();
    for (const Port& port : ports) {
      list.push_back({{"name", port.name},
                      {"data_type", fmt::format("TYPE_{}", DatatypeName(port.type))},
                      {"dims", Dimensions(port.shape)}});
    }
    return list;
  };
  return Dump({{"name", name},
               {"platform", model.platform()},
               {"max_batch_size", 0},
               {"input", describe(model.ports().inputs)},
               {"output", describe(model.ports().outputs)}});
}

Result<RestReply> InferFromJson(Service& service, std::string model, std::string version,
                                std::string_view json, std::string_view binary) {
  Json parsed;
  try {
    parsed = Json::parse(json);
  } catch (const Json::exception& error) {
    return BadData("the request is not JSON: {:.300}", error.what());
  }
  InferRequest request{std::move(model), std::move(version)};
  std::vector<bool> binary_outputs;
  NND_TRY(ReadRequest(parsed, binary, request, binary_outputs));
  const bool all_binary = Flag(Member(parsed, "parameters"), "binary_data_output", false);

  Json reply{{"model_name", request.model}, {"model_version", kModelVersion}};
  if (const Json& id = Member(parsed, "id"); id.is_string()) reply["id"] = id;
  Json& outputs = reply["outputs"] = Json::array();
  std::optional<std::string> tensors;
  NND_TRY(service.Infer(request, [&](const std::string& name, const ArrayView& array) {
    Json tensor = Describe(name, array.type, array.shape);
    if (binary_outputs.empty() ? all_binary : binary_outputs[outputs.size()]) {
      tensor["parameters"]["binary_data_size"] = array.bytes.size();
      if (!tensors) tensors.emplace();
      tensors->append(reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size());
    } else {
      tensor["data"] = Values(array);
    }
    outputs.push_back(std::move(tensor));
  }));
  std::string body = Dump(reply);
  if (!tensors) return RestReply{std::move(body)};
  const size_t json_bytes = body.size();
  return RestReply{std::move(body) + *tensors, json_bytes};
}

}  // namespace nnd::serve
