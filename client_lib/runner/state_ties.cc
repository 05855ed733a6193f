#include "client_lib/runner/state_ties.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/errors.h"
#include "core/ops/attention.h"

namespace nnd {
namespace {

/// More zeros than this are no model's state.
constexpr uint64_t kMaxFixedStateBytes = uint64_t{4} << 30;

/// The positions of an input and of the output that feeds it.
using TiedPorts = std::map<size_t, size_t>;

std::optional<std::string> PartnerOf(std::string_view input, const StateTie& tie) {
  const size_t star = tie.inputs.find('*');
  if (star == std::string::npos)
    return input == tie.inputs ? std::optional(tie.outputs) : std::nullopt;
  if (input.size() + 1 < tie.inputs.size() || !input.starts_with(tie.inputs.substr(0, star)) ||
      !input.ends_with(tie.inputs.substr(star + 1))) {
    return std::nullopt;
  }
  return std::string(tie.outputs)
      .replace(tie.outputs.find('*'), 1, input.substr(star, input.size() + 1 - tie.inputs.size()));
}

Result<TiedPorts> MatchPorts(const ImportedModel& imported, std::span<const StateTie> ties) {
  std::map<std::string_view, size_t> untied;
  for (size_t index = 0; index < imported.output_details.size(); ++index) {
    untied.emplace(imported.output_details[index].name, index);
  }
  TiedPorts ports;
  for (const StateTie& tie : ties) {
    const auto stars = std::ranges::count(tie.inputs, '*');
    if (stars > 1 || stars != std::ranges::count(tie.outputs, '*')) {
      return BadData("the state '{}' is tied to '{}', expected one '*' in each or none", tie.inputs,
                     tie.outputs);
    }
    const size_t before = ports.size();
    for (size_t index = 0; index < imported.input_details.size(); ++index) {
      const std::string& name = imported.input_details[index].name;
      const std::optional<std::string> partner = PartnerOf(name, tie);
      if (!partner) continue;
      const auto output = untied.extract(*partner);
      if (!output) return BadData("the state '{}' needs an output '{}' of its own", name, *partner);
      if (!ports.emplace(index, output.mapped()).second)
        return BadData("the state '{}' is tied twice", name);
    }
    if (ports.size() == before) return BadData("no input is named like the state '{}'", tie.inputs);
  }
  return ports;
}

Result<PastLayout::Tensor> DescribeState(std::string name, const Operand& input,
                                         const Operand& output) {
  if (input.type != output.type || input.quantization != output.quantization) {
    return BadData("the state '{}' is {}, but its output has another type or scale", name,
                   Name(input.type));
  }
  PastLayout::Tensor tensor{std::move(name), ElementBytes(input.type), input.shape};
  if (output.shape.rank() == input.shape.rank()) {
    for (size_t axis = 0; axis < input.shape.rank(); ++axis) {
      if (tensor.shape[axis] == kUnknownDim) tensor.shape[axis] = output.shape[axis];
    }
  }
  std::vector<size_t> open;
  for (size_t axis = 0; axis < tensor.shape.rank(); ++axis) {
    if (tensor.shape[axis] == kUnknownDim) open.push_back(axis);
  }
  if (!open.empty() && open.back() != 0) {
    tensor.length_axis = open.back();
    open.pop_back();
  }
  if (open.size() > 1 || !tensor.shape.has_rank()) {
    return BadData(
        "the state '{}' has shape {}; give it one that leaves only the batch and the length open",
        tensor.name, ToString(tensor.shape));
  }
  if (!open.empty()) tensor.batch_axis = open.front();
  return tensor;
}

Result<Bytes> ZeroState(const PastLayout::Tensor& tensor, const Operand& operand) {
  const uint64_t size_bytes = SizeBytes(operand.type, tensor.shape);
  if (size_bytes > kMaxFixedStateBytes) {
    return BadData("the state '{}' has {} bytes, expected at most {}", tensor.name, size_bytes,
                   kMaxFixedStateBytes);
  }
  const int32_t zero = tensor.element_bytes == 1 ? operand.quantization.zero_point : 0;
  return Bytes::Of(std::vector(size_bytes, static_cast<uint8_t>(zero)));
}

/// The operations that append to the past, if nothing else reads it and they agree on its lengths.
std::vector<Operation*> FindAppenders(Subgraph& main, const PastLayout& past) {
  using In = AttentionParams::Input;
  std::map<uint32_t, uint32_t> present_of;
  std::set<uint32_t> operands;
  for (size_t index = 0; index < past.tensors.size(); ++index) {
    if (past.tensors[index].length_axis != 2) return {};
    present_of[main.inputs[past.first_input + index]] = main.outputs[past.first_output + index];
    operands.insert(
        {main.inputs[past.first_input + index], main.outputs[past.first_output + index]});
  }
  std::vector<Operation*> appenders;
  for (Operation& operation : main.operations) {
    const auto reads = std::ranges::count_if(
        operation.inputs, [&](uint32_t input) { return operands.contains(input); });
    if (reads == 0) continue;
    if (operation.type != OpType::kAttention || operation.outputs.size() != 3 || reads != 2)
      return {};
    for (size_t which = 0; which < 2; ++which) {
      const auto tied = present_of.extract(operation.inputs[In::kPastKey + which]);
      if (!tied || tied.mapped() != operation.outputs[1 + which]) return {};
    }
    const uint32_t lengths = operation.inputs[In::kLengths];
    if (main.operands[lengths].lifetime != Lifetime::kTemporary ||
        main.operands[operation.inputs[In::kRoom]].lifetime == Lifetime::kOmitted ||
        (!appenders.empty() && lengths != appenders.front()->inputs[In::kLengths])) {
      return {};
    }
    appenders.push_back(&operation);
  }
  return present_of.empty() ? appenders : std::vector<Operation*>();
}

bool AppendInPlace(Subgraph& main, const PastLayout& past) {
  const std::vector<Operation*> appenders = FindAppenders(main, past);
  if (appenders.empty()) return false;
  main.inputs.push_back(main.operands.size());
  main.operands.push_back(
      {.type = OperandType::kTensorInt32, .shape = {kUnknownDim}, .lifetime = Lifetime::kInput});
  for (Operation* operation : appenders)
    operation->inputs[AttentionParams::kHeld] = main.inputs.back();
  main.outputs.push_back(appenders.front()->inputs[AttentionParams::kLengths]);
  main.operands[main.outputs.back()].lifetime = Lifetime::kOutput;
  return true;
}

void MoveBehind(std::span<const size_t> moved, std::vector<uint32_t>& arguments,
                std::vector<PortDetails>& details) {
  for (const size_t index : moved) arguments.push_back(uint32_t{arguments[index]});
  for (const size_t index : std::set<size_t, std::greater<>>(moved.begin(), moved.end())) {
    arguments.erase(arguments.begin() + static_cast<ptrdiff_t>(index));
    details.erase(details.begin() + static_cast<ptrdiff_t>(index));
  }
}

}  // namespace

Result<PastLayout> TieState(ImportedModel& imported, std::span<const StateTie> ties) {
  Subgraph& main = imported.graph.main();
  NND_ASSIGN(const TiedPorts ports, MatchPorts(imported, ties));
  PastLayout past;
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  for (const auto& [input, output] : ports) {
    NND_ASSIGN(PastLayout::Tensor tensor, DescribeState(imported.input_details[input].name,
                                                        main.input(input), main.output(output)));
    const auto fixed = static_cast<ptrdiff_t>(inputs.size() - past.tensors.size());
    inputs.insert(tensor.shape.known() ? inputs.begin() + fixed : inputs.end(), input);
    outputs.insert(tensor.shape.known() ? outputs.begin() + fixed : outputs.end(), output);
    if (!tensor.shape.known()) {
      past.tensors.push_back(std::move(tensor));
      continue;
    }
    if (!tensor.shape.CompatibleWith(main.output(output).shape)) {
      return BadData("the state '{}' has shape {}, but its output has {}", tensor.name,
                     ToString(tensor.shape), ToString(main.output(output).shape));
    }
    main.operands[main.inputs[input]].shape = main.operands[main.outputs[output]].shape =
        tensor.shape;
    NND_ASSIGN(Bytes zeros, ZeroState(tensor, main.input(input)));
    imported.initial_state.push_back(std::move(zeros));
  }
  MoveBehind(inputs, main.inputs, imported.input_details);
  MoveBehind(outputs, main.outputs, imported.output_details);
  past.first_input = main.inputs.size() - past.tensors.size();
  past.first_output = main.outputs.size() - past.tensors.size();
  past.in_place = !past.tensors.empty() && AppendInPlace(main, past);
  return past;
}

}  // namespace nnd
