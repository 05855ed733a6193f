// Two independent readers of what the ONNX writer writes, each as a Device.
#pragma once

#include <glob.h>

#include <cstdlib>

#include "client_lib/importers/importer.h"
#include "cpu_backend/reference/reference_device.h"
#include "nnd/onnx_writer.h"
#include "tests/support/run_graph.h"

#ifdef NND_HAS_ONNXRUNTIME
#include "sample_drivers/onnxruntime/hosted_device.h"
#endif

namespace nnd {

class OnnxReader {
 public:
  virtual ~OnnxReader() = default;
  /// Writes `graph`, reads it and runs it. kUnsupported if the reader lacks an operator or a type.
  virtual Result<std::vector<TestTensor>> Run(const Graph& graph,
                                              const std::vector<TestTensor>& inputs) = 0;
};

/// nnd's importer, and then nnapi-reference.
class ImporterReader final : public OnnxReader {
 public:
  Result<std::vector<TestTensor>> Run(const Graph& graph,
                                      const std::vector<TestTensor>& inputs) override {
    NND_ASSIGN(const OnnxModel model, WriteOnnx(graph));
    NND_ASSIGN(ImportedModel imported, ImportModelBytes(std::as_bytes(std::span(model.proto))));
    if (!imported.unsupported.empty()) return Status(Code::kUnsupported, imported.unsupported[0]);
    for (Subgraph& subgraph : imported.graph.subgraphs) {
      // Aligns them.
      for (Operand& operand : subgraph.operands) operand.value = Bytes::Copy(operand.value.view());
    }
    std::vector<TestTensor> read;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (!model.inputs[index].empty()) read.push_back(inputs[index]);
    }
    return RunGraph(imported.graph, read);
  }
};

/// ONNX Runtime's CPU provider, as the driver hosts it.
class RuntimeReader final : public OnnxReader {
 public:
  /// Fails with kUnavailableDevice if it is not installed where scripts/setup puts it.
  static Result<std::shared_ptr<OnnxReader>> Load() {
#ifdef NND_HAS_ONNXRUNTIME
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const std::string pattern = std::string(cache != nullptr ? cache : "~/.cache") +
                                "/nnd-dev/venv/lib/python*/site-packages/onnxruntime";
    glob_t found{};
    const std::string folder =
        glob(pattern.c_str(), GLOB_TILDE, nullptr, &found) == 0 ? found.gl_pathv[0] : pattern;
    globfree(&found);
    NND_ASSIGN(ort::Runtime runtime, ort::Runtime::Load({.library = folder}));
    NND_ASSIGN(auto provider, ort::Provider::Choose(std::move(runtime), {.threads = 1}));
    NND_ASSIGN(auto device, ort::CreateHostedDevice(std::move(provider), {}));
    return std::make_shared<RuntimeReader>(std::move(device));
#else
    return Status(Code::kUnavailableDevice, "the build found no headers of ONNX Runtime");
#endif
  }

  explicit RuntimeReader(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  Result<std::vector<TestTensor>> Run(const Graph& graph,
                                      const std::vector<TestTensor>& inputs) override {
    NND_ASSIGN(const std::vector<Support> answers, device_->GetSupportedOperations(graph));
    for (const Support& answer : answers) {
      if (answer.supported) continue;
      // Any other refusal means that the model is not valid ONNX.
      const bool lacks_kernel =
          answer.reason.find("Could not find an implementation") != std::string::npos;
      return Status(lacks_kernel ? Code::kUnsupported : Code::kOpFailed, answer.reason);
    }
    return RunGraph(*device_, graph, inputs);
  }

 private:
  const std::shared_ptr<Device> device_;
};

}  // namespace nnd
