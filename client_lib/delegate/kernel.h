// The node that stands for a partition in LiteRT's graph.
#pragma once

#include <optional>
#include <vector>

#include "client_lib/delegate/host_graph.h"
#include "client_lib/importers/importer.h"
#include "nnd/runner.h"

namespace nnd::delegate {

class Kernel {
 public:
  Kernel(Partition partition, CompileOptions options)
      : partition_(std::move(partition)), options_(std::move(options)) {}

  /// Compiles for the inputs' present shapes if need be, and sizes the outputs. Those whose shapes
  /// depend on values are left to Invoke.
  Status Prepare(litert::Context& context);
  Status Invoke(litert::Context& context);

 private:
  Result<ImportedModel> Lower(const std::vector<Shape>& input_shapes);
  Status Reshape(std::vector<Shape> input_shapes);
  bool Serves(const std::vector<Shape>& input_shapes) const;
  Status Compile(ImportedModel imported);
  Status CompileOpen();

  Partition partition_;
  CompileOptions options_;
  std::optional<Runner> runner_;
  int compilations_ = 0;
  /// Of the last Prepare that succeeded.
  std::vector<Shape> input_shapes_;
  std::vector<Shape> output_shapes_;
  /// For each input, the narrowest shape that fits all it has had.
  std::vector<Shape> seen_shapes_;
};

}  // namespace nnd::delegate
