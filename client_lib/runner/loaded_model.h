// A model file, imported and compiled.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client_lib/array/array.h"
#include "client_lib/importers/importer.h"
#include "nnd/compilation.h"

namespace nnd {

/// What the user of a model feeds and reads, in the file's order. Its state is left out.
struct ModelPorts {
  std::vector<Port> inputs;
  /// Where the graph leaves a dimension open, this may have the file's, which a run may contradict.
  std::vector<Port> outputs;

  static Result<ModelPorts> Of(const ImportedModel& imported);

  /// By name or alias. The error lists the names that there are.
  Result<size_t> InputIndex(std::string_view name) const;
  Result<size_t> OutputIndex(std::string_view name) const;
};

/// Immutable, so any number of threads may share one, each with a Runner of its own.
class LoadedModel {
 public:
  /// Blocks until the file is compiled; it is not read after that. One kUnsupported error lists
  /// every operation that cannot be translated.
  static Result<std::shared_ptr<const LoadedModel>> Load(const std::string& path,
                                                         const CompileOptions& compile = {},
                                                         const ImportOptions& import = {});
  static Result<std::shared_ptr<const LoadedModel>> Compile(ImportedModel imported,
                                                            const CompileOptions& options = {});

  /// The same model and weights, compiled with other options.
  Result<std::shared_ptr<const LoadedModel>> Recompile(const CompileOptions& options) const;

  const ModelPorts& ports() const { return ports_; }
  /// Its graph's inputs and outputs are those of `ports()`, and then the state.
  const Compilation& compilation() const { return compilation_; }
  /// See ImportedModel::initial_state. Empty if runs are independent of each other.
  std::span<const Bytes> initial_state() const { return initial_state_; }

 private:
  LoadedModel(ModelPorts ports, Compilation compilation, std::vector<Bytes> initial_state);

  ModelPorts ports_;
  Compilation compilation_;
  std::vector<Bytes> initial_state_;
};

/// `imported.unsupported`, and the custom operations that no ready device claims. Asks the daemon
/// only if there are custom operations.
Result<std::vector<std::string>> UnsupportedOperations(const ImportedModel& imported);

}  // namespace nnd
