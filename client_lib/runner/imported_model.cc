#include "client_lib/runner/imported_model.h"

#include <fmt/format.h>

#include <algorithm>

#include "client_lib/array/array.h"
#include "client_lib/runner/loaded_model_impl.h"
#include "core/base/errors.h"
#include "core/ops/op_context.h"
#include "nnd/device_list.h"
#include "nnd/op_type.h"

namespace nnd {
namespace {

Result<std::vector<Port>> PortsOf(const Subgraph& subgraph, std::span<const uint32_t> indices,
                                  std::span<const PortDetails> details) {
  std::vector<Port> ports;
  for (const PortDetails& more : details) {
    const Operand& operand = subgraph.operands[indices[ports.size()]];
    const std::optional<ElementType> type = ElementTypeOf(operand.type);
    if (!type) return Unsupported("'{}' is of {}", more.name, Name(operand.type));
    const bool expected = operand.shape.CompatibleWith(more.expected_shape);
    ports.push_back({more.name, *type,
                     expected ? operand.shape.FilledFrom(more.expected_shape) : operand.shape,
                     more.quantization.value_or(operand.quantization), more.alias});
  }
  return ports;
}

/// Why the custom operator `name` cannot run, when no device has its `extension`.
std::string Unclaimed(std::string_view name, std::string_view extension) {
  struct Compiled {
    std::string_view name;
    std::string_view accelerator;
    std::string_view suffix;
  };
  static constexpr Compiled kCompiled[] = {
      {"edgetpu-custom-op", "a Coral Edge TPU", "_edgetpu"},
      {"ethos-u", "an Arm Ethos-U", "_vela"},
  };
  const Compiled* const found = std::ranges::find(kCompiled, name, &Compiled::name);
  if (found == std::end(kCompiled)) return fmt::format("no device has the extension {}", extension);
  return fmt::format(
      "this file was compiled for {}; use the .tflite file that it was compiled from, usually "
      "named without '{}', or start a driver that has the extension {}",
      found->accelerator, found->suffix, extension);
}

/// ONNX's QuantizeLinear is beyond NNAPI, whose QUANTIZE takes halves away from zero. Returns
/// whether there was one that differs from QUANTIZE in nothing else.
bool UseNnapiQuantize(Graph& graph) {
  bool changed = false;
  for (Subgraph& subgraph : graph.subgraphs) {
    for (Operation& operation : subgraph.operations) {
      if (operation.type != OpType::kQuantizeLinear) continue;
      DeclaredOperation declared(subgraph.operands, operation);
      const OpContext op = declared.context();
      const Result<float> scale = op.Float(1);
      const Tensor& zero = op.input(2);
      const Tensor& output = op.output(0);
      if (!scale.ok() || *scale != output.scale() || !kQuant8Tensors.contains(output.type()) ||
          (!zero.omitted && (zero.data == nullptr || zero.elements() != 1)) ||
          (zero.omitted ? std::byte{0} : *zero.data) !=
              static_cast<std::byte>(output.zero_point())) {
        continue;
      }
      operation = {OpType::kQuantize, {operation.inputs[0]}, operation.outputs};
      changed = true;
    }
  }
  return changed;
}

/// A caller who names only NNAPI drivers gets their rounding, rather than a refusal.
Result<Compilation> CompileOnDevices(const Model& model, const CompileOptions& options) {
  Result<Compilation> compilation = Compilation::Create(model, options);
  if (compilation.status().code() != Code::kBadData || options.devices.empty()) return compilation;
  Graph graph = model.graph();
  if (!UseNnapiQuantize(graph)) return compilation;
  NND_ASSIGN(const Model changed, Model::Create(std::move(graph)));
  return Compilation::Create(changed, options);
}

}  // namespace

Result<ModelPorts> ModelPorts::Of(const ImportedModel& imported) {
  const Subgraph& main = imported.graph.main();
  ModelPorts ports;
  NND_ASSIGN(ports.inputs, PortsOf(main, main.inputs, imported.input_details));
  NND_ASSIGN(ports.outputs, PortsOf(main, main.outputs, imported.output_details));
  return ports;
}

Result<size_t> FindPort(std::span<const Port> ports, PortKey port, std::string_view side) {
  if (const size_t* const index = std::get_if<size_t>(&port.key)) {
    if (*index < ports.size()) return *index;
    return BadData("there is no {} {} of {}", side, *index, ports.size());
  }
  const auto name = std::get<std::string_view>(port.key);
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].name == name) return i;
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!name.empty() && ports[i].alias == name) return i;
  }
  std::vector<std::string> names;
  for (const Port& other : ports) names.push_back("'" + other.name + "'");
  return BadData("the model has no {} '{}'; it has {}", side, name,
                 fmt::to_string(fmt::join(names, ", ")));
}

ImportOptions ImportOptionsOf(const LoadOptions& options) {
  return {options.signature, options.file_may_change ? FileAccess::kCopy : FileAccess::kMap,
          options.input_shapes};
}

Result<LoadedModel> CompileImported(ImportedModel imported, const CompileOptions& options,
                                    std::span<const StateTie> ties) {
  NND_ASSIGN(const std::vector<std::string> unsupported, UnsupportedOperations(imported));
  if (!unsupported.empty()) {
    return Unsupported("unsupported operations: {}", fmt::to_string(fmt::join(unsupported, ", ")));
  }
  NND_ASSIGN(PastLayout past, TieState(imported, ties));
  NND_ASSIGN(ModelPorts ports, ModelPorts::Of(imported));
  // A view would keep the whole file mapped.
  for (Bytes& state : imported.initial_state) state = Bytes::Copy(state.view());
  NND_ASSIGN(const Model model, Model::Create(std::move(imported.graph)));
  NND_ASSIGN(Compilation compilation, CompileOnDevices(model, options));
  return LoadedModel(std::make_shared<const LoadedModel::Impl>(
      LoadedModel::Impl{std::move(ports), std::move(compilation), std::move(imported.initial_state),
                        std::move(imported.metadata), std::move(past)}));
}

Result<std::vector<std::string>> UnsupportedOperations(const ImportedModel& imported) {
  std::vector<std::string> unsupported = imported.unsupported;
  if (imported.custom_operations.empty()) return unsupported;
  NND_ASSIGN(const std::vector<DeviceStatus> devices, ListDevices());
  for (const auto& custom : imported.custom_operations) {
    const bool claimed = std::ranges::any_of(devices, [&](const DeviceStatus& device) {
      return device.ready() &&
             std::ranges::count(device.info.extensions, custom.second, &Extension::name) != 0;
    });
    if (claimed) continue;
    unsupported.push_back(
        fmt::format("{} ({})", custom.first, Unclaimed(custom.first, custom.second)));
  }
  return unsupported;
}

}  // namespace nnd
