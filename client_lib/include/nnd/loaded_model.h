#pragma once

#include <concepts>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "nnd/array.h"
#include "nnd/compilation.h"

namespace nnd {
inline namespace api {

/// Feeds outputs back to inputs. A `*` in both names stands for the same text.
struct StateTie {
  std::string inputs = "past_key_values.*";
  std::string outputs = "present.*";
};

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
  /// The ports that these name become state. One of fixed shape starts as zeros. Otherwise its last
  /// open dimension is its length, which starts at 0, and one before that, or a first one, is the
  /// batch.
  std::vector<StateTie> state_ties;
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

  /// Whether a run depends on the one before.
  bool has_state() const;
  /// The values that the state starts with, where its shapes are fixed.
  std::span<const Bytes> initial_state() const;
  /// Its inputs and outputs are the ports, and then the state.
  const Compilation& compilation() const;

  class Impl;
  /// For the library's own use.
  explicit LoadedModel(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  const Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace api
}  // namespace nnd
