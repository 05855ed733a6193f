// Reads an inference request: the protocol's JSON, and Triton's binary tensors after it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/serve/protocol.h"

namespace nnd::serve {

/// Of a request's inputs, and of its outputs.
inline constexpr size_t kMaxRequestTensors = 16384;

struct RestRequest {
  InferRequest infer;
  std::optional<std::string> id;
  /// Whether outputs are wanted as bytes.
  bool binary_by_default = false;
  std::vector<std::optional<bool>> binary_outputs;  ///< One for each of `infer.outputs`.
};

/// Takes no memory to speak of but the tensors'. Inputs that are sent as bytes borrow from
/// `binary`. The model and its version are left empty.
Result<RestRequest> ReadRestRequest(std::string_view json, std::string_view binary);

}  // namespace nnd::serve
