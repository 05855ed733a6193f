#pragma once

#include <concepts>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "nnd/array.h"
#include "nnd/compilation.h"

namespace nnd {
inline namespace api {

struct LoadOptions {
  CompileOptions compile;
  /// The TFLite signature to run; empty for the first.
  std::string signature;
  /// Replaces the shapes that the file gives these inputs, by name. A kUnknownDim is left open, for
  /// each run to choose. The empty name stands for a model's only input.
  std::map<std::string, Shape> input_shapes;
  /// Reads the file instead of mapping it, so that nothing worse than an error comes of someone
  /// writing it meanwhile.
  bool file_may_change = false;
};

/// An input or output, by position or by name. It borrows the name.
struct PortKey {
  template <std::integral Index>
  PortKey(Index index) : key(static_cast<size_t>(index)) {}
  PortKey(std::string_view name) : key(name) {}
  PortKey(const std::string& name) : key(std::string_view(name)) {}
  PortKey(const char* name) : key(std::string_view(name != nullptr ? name : "")) {}

  std::variant<size_t, std::string_view> key;
};

/// A .tflite or .onnx model, compiled. It never changes, so threads may share one, each with a
/// Runner of its own.
class LoadedModel {
 public:
  /// These block until the model is compiled, and read nothing after that. The format is told by
  /// the content. One kUnsupported error lists every operation that cannot be translated.
  static Result<LoadedModel> Load(const std::string& path, const LoadOptions& options = {});
  /// An ONNX model's external data cannot be found this way.
  static Result<LoadedModel> FromBytes(std::span<const std::byte> file,
                                       const LoadOptions& options = {});

  /// The same model and weights, compiled with other options, such as another priority.
  Result<LoadedModel> Recompile(const CompileOptions& options) const;

  /// In the file's order, without the state. Where the graph leaves a dimension of an output open,
  /// this may have the file's, which a run may contradict.
  std::span<const Port> inputs() const;
  std::span<const Port> outputs() const;
  /// The error lists the names that there are.
  Result<size_t> InputIndex(PortKey input) const;
  Result<size_t> OutputIndex(PortKey output) const;

  /// ONNX's metadata_props, or TFLite's named metadata, whose values may be binary.
  const std::map<std::string, std::string>& metadata() const;

  /// The values that the state starts with. Empty if runs are independent of each other.
  std::span<const Bytes> initial_state() const;
  /// Its inputs and outputs are the ports, and then the state.
  const Compilation& compilation() const;

  class Impl;
  /// For the library's own use.
  explicit LoadedModel(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace api
}  // namespace nnd
