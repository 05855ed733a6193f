// The arguments of one execution, as ONNX Runtime's tensors.
#pragma once

#include "nnd/request.h"
#include "runtime.h"

namespace nnd::ort {

/// A model's names for a graph's inputs and outputs. An input with no name is not read.
struct PortNames {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// Tensors are bound where they lie, with two exceptions. Indices and booleans are copied, because
/// a client could change them after a kernel has checked them. An output of unknown shape is
/// copied once its size is known.
class Binding {
 public:
  /// All three outlive this.
  Binding(const Runtime& runtime, const Subgraph& main, const Request& request)
      : runtime_(runtime), main_(main), request_(request) {}
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding();

  Status Bind(const PortNames& names, const OrtMemoryInfo* memory);
  /// `options` may be null.
  Status Run(OrtSession* session, const OrtRunOptions* options);
  /// Reports shapes, and copies what was not bound.
  Status Deliver(Outcome& outcome) const;

 private:
  Status Wrap(const OrtMemoryInfo* memory, OperandType type, const Shape& shape, void* data,
              OrtValue*& value) const;
  Result<Shape> ShapeOf(const OrtValue* value) const;

  const Runtime& runtime_;
  const Subgraph& main_;
  const Request& request_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
  std::vector<OrtValue*> inputs_;
  std::vector<OrtValue*> outputs_;
  std::vector<bool> in_place_;  ///< For each output.
  std::vector<std::vector<std::byte>> copies_;
};

}  // namespace nnd::ort
