#pragma once

#include <string_view>
#include <vector>

#include "nnd/graph_builder.h"

namespace nnd {

/// For TestDriver.
inline constexpr const char* kVendorDriver = "tests/nnd-driver-vendor";

/// Has that driver multiply its input by `factors`.
inline Graph VendorGraph(const std::vector<float>& factors) {
  using namespace std::string_view_literals;
  GraphBuilder builder;
  const auto constant = [&](auto values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    return builder.Constant(OperandType::kTensorQuant8Asymm, {std::ssize(bytes)},
                            Bytes::Copy(bytes), {1});
  };
  const Shape shape{std::ssize(factors)};
  builder.MarkOutput(
      builder.Apply(OpType{ExtensionType(1, 0)},
                    {builder.Input(OperandType::kTensorFloat32, shape), constant(factors),
                     constant("TestNpu"sv), constant("ep_cache_context\0source\0"sv)},
                    shape));
  Graph graph = builder.Build();
  graph.extensions = {"onnx.com.microsoft.epcontext"};
  return graph;
}

}  // namespace nnd
