#include "client_lib/runner/loaded_model_impl.h"

namespace nnd {

Result<LoadedModel> LoadedModel::Load(const std::string& path, const LoadOptions& options) {
  NND_ASSIGN(ImportedModel imported, ImportModelFile(path, ImportOptionsOf(options)));
  Result<LoadedModel> loaded =
      CompileImported(std::move(imported), options.compile, options.state_ties);
  if (!loaded.ok()) return loaded.status().Within(path);
  return loaded;
}

Result<LoadedModel> LoadedModel::FromBytes(std::span<const std::byte> file,
                                           const LoadOptions& options) {
  NND_ASSIGN(ImportedModel imported, ImportModelBytes(file, ImportOptionsOf(options)));
  return CompileImported(std::move(imported), options.compile, options.state_ties);
}

Result<LoadedModel> LoadedModel::Recompile(const CompileOptions& options) const {
  auto copy = std::make_shared<Impl>(*impl_);
  NND_ASSIGN(copy->compilation, Compilation::Create(compilation().model(), options));
  return LoadedModel(std::move(copy));
}

std::span<const Port> LoadedModel::inputs() const { return impl_->ports.inputs; }

std::span<const Port> LoadedModel::outputs() const { return impl_->ports.outputs; }

Result<size_t> LoadedModel::InputIndex(PortKey input) const {
  return FindPort(inputs(), input, "input");
}

Result<size_t> LoadedModel::OutputIndex(PortKey output) const {
  return FindPort(outputs(), output, "output");
}

const std::map<std::string, std::string>& LoadedModel::metadata() const { return impl_->metadata; }

bool LoadedModel::has_state() const {
  return !initial_state().empty() || !impl_->past.tensors.empty();
}

std::span<const Bytes> LoadedModel::initial_state() const { return impl_->initial_state; }

const Compilation& LoadedModel::compilation() const { return impl_->compilation; }

}  // namespace nnd
