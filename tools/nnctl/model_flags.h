// The arguments that every command which runs a model shares.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "nnd/runner.h"
#include "tools/nnctl/command.h"
#include "tools/nnctl/files/image.h"

namespace nnd::nnctl {

/// MODEL, --signature and --shape.
struct FileFlags {
  std::string path;
  std::string signature;
  std::vector<std::string> shapes;  ///< [NAME=]DIMS.

  void Declare(Arguments& arguments);
  Result<LoadOptions> load_options() const;
};

/// Those, and --device, --threads, --preference and --priority.
struct ModelFlags {
  FileFlags file;
  std::vector<std::string> devices;
  int64_t threads = 0;
  std::string preference = "fast";
  std::string priority = "medium";

  void Declare(Arguments& arguments);
  CompileOptions compile_options() const;
  Result<LoadedModel> Load() const;
};

/// INPUT..., --input, --stretch, --mean and --std. To be declared after MODEL.
struct InputFlags {
  std::vector<std::string> paths;
  std::vector<std::string> named_paths;  ///< NAME=FILE.
  PictureOptions pictures;

  void Declare(Arguments& arguments);
  /// One array for each of `ports`; there must be as many files.
  Result<std::vector<Array>> Read(std::span<const Port> ports) const;
  /// The same, but with no files it makes inputs up: see MakeUpInput.
  Result<std::vector<Array>> ReadOrMakeUp(std::span<const Port> ports) const;
};

std::vector<Shape> ShapesOf(const std::vector<Array>& arrays);
Status SetInputs(Runner& runner, const std::vector<Array>& inputs);

}  // namespace nnd::nnctl
