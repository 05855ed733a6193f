#pragma once

#include <map>
#include <string>
#include <string_view>

#include "client_lib/files/mapped_file.h"

namespace nnd::onnx {

/// Maps the files that tensors name, each once.
class ExternalData {
 public:
  ExternalData(std::string model_path, FileAccess access)
      : model_path_(std::move(model_path)), access_(access) {}

  /// Views part of the regular file at `location`. Once symbolic links are followed, it must lie
  /// under the model's folder or, if the model is a link too, under that of the model's own file.
  Result<Bytes> Read(std::string_view location, uint64_t offset, uint64_t size_bytes);
  /// The same for the whole file.
  Result<Bytes> ReadAll(std::string_view location);

 private:
  std::string model_path_;
  FileAccess access_;
  std::map<std::string, Bytes> files_;  // By real path.
};

}  // namespace nnd::onnx
