#pragma once

#include <map>
#include <string>
#include <string_view>

#include "nnd/graph.h"

namespace nnd::onnx {

/// Maps the files that tensors name, each once.
class ExternalData {
 public:
  explicit ExternalData(std::string folder) : folder_(std::move(folder)) {}

  /// Views part of the regular file at `location`, which must lie under the folder once symbolic
  /// links are followed.
  Result<Bytes> Read(std::string_view location, uint64_t offset, uint64_t size_bytes);

 private:
  std::string folder_;
  std::map<std::string, Bytes> files_;  // By real path.
};

}  // namespace nnd::onnx
