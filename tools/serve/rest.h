// The JSON of the Open Inference Protocol, with Triton's extension for binary tensors after it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/serve/service.h"

namespace nnd::serve {

struct RestReply {
  std::string body;
  /// If set, only this much of the body is JSON, and tensors follow.
  std::optional<size_t> json_bytes;
};

std::string ErrorJson(std::string_view message);
std::string ServerMetadataJson();
std::string ModelMetadataJson(const std::string& name, const HostedModel& model);
std::string ModelConfigJson(const std::string& name, const HostedModel& model);

/// `binary` is what follows the JSON in the request's body.
Result<RestReply> InferFromJson(Service& service, std::string model, std::string version,
                                std::string_view json, std::string_view binary);

}  // namespace nnd::serve
