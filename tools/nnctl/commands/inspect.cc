#include <fmt/format.h>

#include "client_lib/runner/imported_model.h"
#include "core/base/errors.h"
#include "tools/nnctl/model_flags.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {
namespace {

Json PortsJson(std::span<const Port> ports) {
  Json list = Json::List();
  for (const Port& port : ports) {
    Json json =
        Json::Object({{"name", port.name}, {"type", Name(port.type)}, {"shape", port.shape}});
    if (port.quantized()) {
      json.Set("scale", static_cast<double>(port.quantization.scale));
      json.Set("zero_point", port.quantization.zero_point);
    }
    list.Append(json);
  }
  return list;
}

void PrintPorts(const char* side, std::span<const Port> ports) {
  Table table({side, "NAME", "TYPE", "SHAPE", "QUANTIZATION"});
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    const Quantization& quantization = port.quantization;
    table.AddRow({std::to_string(i), port.name, std::string(Name(port.type)), ToString(port.shape),
                  port.quantized() ? fmt::format("scale {}, zero point {}", quantization.scale,
                                                 quantization.zero_point)
                                   : "none"});
  }
  table.Print();
  PrintLine();
}

void PrintOperations(const ImportedModel& imported, const std::vector<std::string>& unsupported) {
  Table table({"OPERATION", "COUNT"});
  for (const auto& [name, count] : imported.operation_counts) {
    table.AddRow({name, std::to_string(count)});
  }
  table.Print();
  PrintLine();
  if (imported.signatures.size() > 1) {
    PrintLine(fmt::format("Signatures: {}", fmt::join(imported.signatures, ", ")));
  }
  if (!imported.initial_state.empty()) {
    PrintLine(fmt::format("State tensors, kept between runs: {}", imported.initial_state.size()));
  }
  if (unsupported.empty()) PrintLine("Every operation is supported.");
  for (const std::string& operation : unsupported) PrintLine("Unsupported: " + operation);
}

class Inspect final : public Command {
 public:
  void Declare(Arguments& arguments) override { file_.Declare(arguments); }

  Status Run(Format format) override {
    NND_ASSIGN(const LoadOptions options, file_.load_options());
    NND_ASSIGN(const ImportedModel imported, ImportModelFile(file_.path, ImportOptionsOf(options)));
    NND_ASSIGN(const ModelPorts ports, ModelPorts::Of(imported));
    NND_ASSIGN(const std::vector<std::string> unsupported, UnsupportedOperations(imported));
    if (format == Format::kText) {
      PrintPorts("INPUT", ports.inputs);
      PrintPorts("OUTPUT", ports.outputs);
      PrintOperations(imported, unsupported);
      return {};
    }
    Json operations = Json::Object();
    for (const auto& [name, count] : imported.operation_counts) operations.Set(name, count);
    Json::Object({{"inputs", PortsJson(ports.inputs)},
                  {"outputs", PortsJson(ports.outputs)},
                  {"signatures", imported.signatures},
                  {"state_tensors", imported.initial_state.size()},
                  {"operations", operations},
                  {"unsupported", unsupported}})
        .Print();
    return {};
  }

 private:
  FileFlags file_;
};

}  // namespace

CommandSpec InspectCommand() {
  return {"inspect", "Show a model's inputs, outputs and operations, and what is unsupported",
          "The daemon is needed only to ask whether a driver claims a custom operation.",
          std::make_unique<Inspect>()};
}

}  // namespace nnd::nnctl
