// The node that stands for a partition in ONNX Runtime's graph.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "client_lib/importers/importer.h"
#include "client_lib/onnxruntime/default_input.h"
#include "core/base/idle_list.h"
#include "nnd/runner.h"

namespace nnd::provider {

/// Any number of threads may run it at once.
class Kernel : public OrtNodeComputeInfo {
 public:
  /// `fused` has replaced the nodes of `graph`. Nothing of either is kept.
  static Result<std::unique_ptr<Kernel>> Compile(const OrtGraph* graph, const OrtNode* fused,
                                                 const CompileOptions& options);

 private:
  /// One compilation of the partition.
  struct Variant {
    LoadedModel model;
    /// For each of the model's inputs, which of the fused node's it is.
    std::vector<size_t> sources;
    IdleList<std::unique_ptr<Runner>> idle;  // Guarded by ProcessMutex.
  };

  Kernel();

  Result<std::unique_ptr<Variant>> CompileVariant(ImportedModel imported,
                                                  const CompileOptions& options) const;
  Result<Variant*> ChooseVariant(OrtKernelContext* context);
  Status Run(OrtKernelContext* context);

  std::vector<std::string> input_names_;
  std::deque<DefaultInput> defaults_;
  /// Has the defaults for constants.
  std::unique_ptr<Variant> usual_;
  /// Has them for inputs, and is compiled when a run first replaces one.
  Result<ImportedModel> general_source_ = ImportedModel();
  std::unique_ptr<Variant> general_;  // Guarded by ProcessMutex.
};

}  // namespace nnd::provider
