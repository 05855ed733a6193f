// The steps from an importer's result to a LoadedModel, for callers whose model is in no file.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "client_lib/importers/importer.h"
#include "nnd/loaded_model.h"

namespace nnd {

/// What the user of a model feeds and reads.
struct ModelPorts {
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  static Result<ModelPorts> Of(const ImportedModel& imported);
};

/// By position, name or alias. `side` is "input" or "output".
Result<size_t> FindPort(std::span<const Port> ports, PortKey port, std::string_view side);

ImportOptions ImportOptionsOf(const LoadOptions& options);

/// `imported.unsupported`, and the custom operations that no ready device claims. Asks the daemon
/// only if there are custom operations.
Result<std::vector<std::string>> UnsupportedOperations(const ImportedModel& imported);

Result<LoadedModel> CompileImported(ImportedModel imported, const CompileOptions& options,
                                    std::span<const StateTie> ties = {});

}  // namespace nnd
