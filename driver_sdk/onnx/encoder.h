// Turns a finished draft into ONNX's protobuf messages.
#pragma once

#include "driver_sdk/onnx/draft.h"
#include "nnd/onnx_writer.h"

namespace nnd::onnx_writer {

/// A node's name is this, its origin, "_" and a serial number.
inline constexpr std::string_view kNodePrefix = "nnd_op";

/// Fills `model.proto` and `model.external_data`. Values that `names` lacks are named by number.
Status Encode(const Draft& draft, const std::map<uint32_t, std::string>& names,
              size_t external_bytes, OnnxModel& model);

}  // namespace nnd::onnx_writer
