#include "nnd/onnx_writer.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <set>

#include "core/base/errors.h"
#include "core/ops/op_context.h"
#include "driver_sdk/onnx/encoder.h"
#include "driver_sdk/onnx/scope.h"

namespace nnd {
namespace {

using onnx_writer::Draft;
using onnx_writer::ElementOf;
using onnx_writer::Scope;
using onnx_writer::Value;

/// Some operations of the main subgraph, and the operands that join them to the rest.
struct Part {
  std::vector<uint32_t> operations;
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
};

Part WholeOf(const Subgraph& main) {
  Part part{std::vector<uint32_t>(main.operations.size()), main.inputs, main.outputs};
  std::iota(part.operations.begin(), part.operations.end(), 0);
  return part;
}

Result<Part> PartOf(const Subgraph& main, const std::vector<uint32_t>& operations) {
  std::vector<uint32_t> readers(main.operands.size());
  for (const Operation& operation : main.operations) {
    for (const uint32_t input : operation.inputs) ++readers[input];
  }
  Part part{operations};
  std::vector<uint32_t> inner_readers(main.operands.size());
  std::set<uint32_t> written;
  uint32_t least = 0;
  for (const uint32_t index : operations) {
    if (index < least || index >= main.operations.size()) {
      return BadData("operation {} is out of order, or past the last", index);
    }
    least = index + 1;
    for (const uint32_t input : main.operations[index].inputs) {
      const Lifetime lifetime = main.operands[input].lifetime;
      const bool varies = lifetime == Lifetime::kInput || lifetime == Lifetime::kTemporary ||
                          lifetime == Lifetime::kOutput;
      if (inner_readers[input]++ == 0 && varies && !written.contains(input)) {
        part.inputs.push_back(input);
      }
    }
    written.insert(main.operations[index].outputs.begin(), main.operations[index].outputs.end());
  }
  for (const uint32_t output : written) {
    if (main.operands[output].lifetime == Lifetime::kOutput || readers[output] == 0 ||
        inner_readers[output] < readers[output]) {
      part.outputs.push_back(output);
    }
  }
  return part;
}

void MarkRead(const onnx_writer::Body& body, std::vector<bool>& read) {
  for (const onnx_writer::Node& node : body.nodes) {
    for (const Value input : node.inputs) read[input.id] = true;
    for (const onnx_writer::NodeAttribute& attribute : node.attributes) {
      const auto* inner = std::get_if<std::shared_ptr<onnx_writer::Body>>(&attribute.value);
      if (inner != nullptr) MarkRead(**inner, read);
    }
  }
}

/// Makes the part's outputs the model's. Each needs a node of its own, to carry its name.
void AddOutputs(const Part& part, Scope& scope) {
  const Subgraph& main = scope.subgraph();
  std::map<uint32_t, uint32_t> origins;
  for (const uint32_t index : part.operations) {
    for (const uint32_t output : main.operations[index].outputs) origins[output] = index;
  }
  Draft& draft = scope.draft();
  std::vector<Value> values;
  for (const uint32_t output : part.outputs) {
    draft.set_origin(origins[output]);
    values.push_back(scope.Stored(output));
  }
  std::set<uint32_t> unclaimed;
  for (const onnx_writer::Node& node : draft.main().nodes) {
    for (const Value output : node.outputs) unclaimed.insert(output.id);
  }
  for (size_t index = 0; index < values.size(); ++index) {
    draft.set_origin(origins[part.outputs[index]]);
    if (unclaimed.erase(values[index].id) == 0)
      values[index] = draft.Emit("Identity", {values[index]});
    draft.main().outputs.push_back({values[index], scope.shape(part.outputs[index])});
  }
}

}  // namespace

std::vector<Support> GetOnnxSupport(const Graph& graph) {
  const Subgraph& main = graph.main();
  Draft draft;
  Scope scope(draft, graph, main);
  const auto stand_in = [&](const std::vector<uint32_t>& operands) {
    for (const uint32_t operand : operands) {
      scope.Set(operand, draft.NewValue(ElementOf(main.operands[operand].type)));
    }
  };
  stand_in(main.inputs);
  std::vector<Support> answers;
  for (const Operation& operation : main.operations) {
    const Status status = scope.Write(operation);
    if (!status.ok()) stand_in(operation.outputs);
    answers.push_back({status.ok(), std::string(status.message())});
  }
  return answers;
}

Result<OnnxModel> WriteOnnx(const Graph& graph, const OnnxOptions& options) {
  const Subgraph& main = graph.main();
  NND_ASSIGN(const Part part,
             options.operations ? PartOf(main, *options.operations) : WholeOf(main));
  Draft draft(options.unsigned_weights);
  Scope scope(draft, graph, main);
  for (const uint32_t input : part.inputs) {
    scope.Set(input, draft.NewValue(ElementOf(main.operands[input].type)));
  }
  for (const uint32_t index : part.operations) {
    draft.set_origin(index);
    const Status status = scope.Write(main.operations[index]);
    if (!status.ok()) return InOperation(status, main, main.operations[index], index);
  }
  AddOutputs(part, scope);

  OnnxModel model;
  std::map<uint32_t, std::string> names;
  std::vector<bool> read(draft.value_count() + 1);
  MarkRead(draft.main(), read);
  for (const uint32_t input : part.inputs) {
    const Value value = scope.Stored(input);
    if (read[value.id]) {
      names[value.id] = fmt::format("input_{}", model.inputs.size());
      draft.main().inputs.push_back({value, scope.shape(input)});
    }
    model.inputs.push_back(names[value.id]);
  }
  for (const onnx_writer::Port& output : draft.main().outputs) {
    names[output.value.id] = fmt::format("output_{}", model.outputs.size());
    model.outputs.push_back(names[output.value.id]);
  }
  NND_TRY(Encode(draft, names, options.external_bytes, model));
  return model;
}

std::optional<uint32_t> FindOnnxOrigin(std::string_view text) {
  const size_t at = text.find(onnx_writer::kNodePrefix);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + onnx_writer::kNodePrefix.size());
  uint32_t origin = 0;
  if (std::from_chars(text.begin(), text.end(), origin).ec != std::errc()) return std::nullopt;
  return origin;
}

int32_t OnnxElementType(OperandType type) { return static_cast<int32_t>(ElementOf(type)); }

}  // namespace nnd
