#include "client_lib/capi/model_builder.h"

#include <algorithm>
#include <cmath>

#include "client_lib/capi/nnapi_forms.h"
#include "client_lib/capi/operand_type.h"
#include "client_lib/capi/registry.h"
#include "core/base/errors.h"
#include "core/ops/validate.h"
#include "nnd/op_type.h"

namespace nnd::capi {

Status ModelBuilder::RequireUnfinished() const {
  return finished_ ? BadState("the model is finished") : Status();
}

Result<Model> ModelBuilder::model() const {
  if (!model_) return BadState("the model is {}", finished_ ? "invalid" : "not finished");
  return *model_;
}

Result<Operand*> ModelBuilder::Edit(uint32_t index) {
  NND_TRY(RequireUnfinished());
  std::vector<Operand>& operands = graph_.main().operands;
  if (index >= operands.size()) {
    return BadData("there is no operand {} of {}", static_cast<int32_t>(index), operands.size());
  }
  return &operands[index];
}

Result<Operand*> ModelBuilder::EditValue(uint32_t index) {
  NND_ASSIGN(Operand* const operand, Edit(index));
  if (operand->lifetime == Lifetime::kInput || operand->lifetime == Lifetime::kOutput) {
    return BadData("operand {} is an input or output of the model, so it takes no value", index);
  }
  return operand;
}

template <typename Type>
Type ModelBuilder::Localize(Type type, std::string_view extension) {
  if (!IsExtension(type)) return type;
  std::vector<std::string>& names = graph_.extensions;
  const size_t index = std::ranges::find(names, extension) - names.begin();
  if (index == names.size()) names.emplace_back(extension);
  return static_cast<Type>(ExtensionType(static_cast<uint16_t>(index + 1), ExtensionCode(type)));
}

template <typename Type>
Result<Type> ModelBuilder::Localize(Type type) {
  if (!IsExtension(type)) return type;
  NND_ASSIGN(const std::string extension, ExtensionNameOf(static_cast<int32_t>(type)));
  return Localize(type, extension);
}

uint32_t ModelBuilder::Embed(const Model& model) {
  const Graph& inner = model.graph();
  for (const auto& [other, index] : embedded_) {
    if (&other.graph() == &inner) return index;
  }
  const auto first = static_cast<uint32_t>(graph_.subgraphs.size());
  for (Subgraph subgraph : inner.subgraphs) {
    for (Operand& operand : subgraph.operands) {
      operand.type = Localize(operand.type, inner.ExtensionOf(operand.type));
      if (operand.lifetime == Lifetime::kSubgraph) operand.subgraph += first;
    }
    for (Operation& operation : subgraph.operations) {
      operation.type = Localize(operation.type, inner.ExtensionOf(operation.type));
    }
    graph_.subgraphs.push_back(std::move(subgraph));
  }
  embedded_.emplace_back(model, first);
  return first;
}

Status ModelBuilder::AddOperand(const ANeuralNetworksOperandType& type) {
  NND_TRY(RequireUnfinished());
  NND_ASSIGN(Operand operand, ToOperand(type));
  NND_ASSIGN(operand.type, Localize(operand.type));
  graph_.main().operands.push_back(std::move(operand));
  return {};
}

Status ModelBuilder::SetValue(uint32_t index, Bytes value) {
  NND_ASSIGN(Operand* const operand, EditValue(index));
  NND_ASSIGN(const auto needed, ValueBytes(graph_, operand->type, operand->shape));
  if (value.size() == 0 || value.size() != needed.value_or(value.size())) {
    return BadData("operand {} is given {} bytes, but {} {} takes {}", index, value.size(),
                   Name(operand->type), ToString(operand->shape), needed.value_or(1));
  }
  operand->lifetime = Lifetime::kConstant;
  operand->value = std::move(value);
  return {};
}

Status ModelBuilder::Omit(uint32_t index) {
  NND_ASSIGN(Operand* const operand, EditValue(index));
  operand->lifetime = Lifetime::kOmitted;
  operand->value = {};
  return {};
}

Status ModelBuilder::SetSubgraph(uint32_t index, const ModelBuilder& value) {
  NND_ASSIGN(const Model model, value.model());
  NND_ASSIGN(const Operand* const declared, EditValue(index));
  if (declared->type != OperandType::kSubgraph) {
    return BadData("operand {} is {}, expected MODEL", index, Name(declared->type));
  }
  const uint32_t subgraph = Embed(model);
  Operand& operand = graph_.main().operands[index];
  operand.lifetime = Lifetime::kSubgraph;
  operand.subgraph = subgraph;
  return {};
}

Status ModelBuilder::SetChannelScales(uint32_t index,
                                      const ANeuralNetworksSymmPerChannelQuantParams& params) {
  NND_ASSIGN(Operand* const operand, Edit(index));
  if (operand->type != OperandType::kTensorQuant8SymmPerChannel) {
    return BadData("operand {} is {}, which has no per-channel scales", index, Name(operand->type));
  }
  if (params.scales == nullptr || params.channelDim >= operand->shape.rank() ||
      operand->shape[params.channelDim] != params.scaleCount) {
    return BadData("{} scales along axis {} do not fit shape {}",
                   params.scales == nullptr ? 0 : params.scaleCount, params.channelDim,
                   ToString(operand->shape));
  }
  const std::span scales(params.scales, params.scaleCount);
  for (const float scale : scales) {
    if (!std::isfinite(scale) || scale <= 0) return BadData("scale {} is not above 0", scale);
  }
  operand->quantization.channel_scales.assign(scales.begin(), scales.end());
  operand->quantization.channel_dim = params.channelDim;
  return {};
}

Status ModelBuilder::SetExtensionData(uint32_t index, const void* data, size_t length) {
  NND_ASSIGN(Operand* const operand, Edit(index));
  if (!IsExtension(operand->type)) {
    return BadData("operand {} is {}, not of an extension type", index, Name(operand->type));
  }
  if (data != nullptr && length == 0) return BadData("a pointer is given with length 0");
  operand->extension_data = Bytes::Copy({static_cast<const std::byte*>(data), length});
  return {};
}

Status ModelBuilder::AddOperation(int32_t type, std::span<const uint32_t> inputs,
                                  std::span<const uint32_t> outputs) {
  NND_TRY(RequireUnfinished());
  Operation operation{
      static_cast<OpType>(type), {inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}};
  NND_TRY(RequireNnapiForm(graph_, operation));
  NND_ASSIGN(operation.type, Localize(operation.type));
  graph_.main().operations.push_back(std::move(operation));
  return {};
}

Status ModelBuilder::Identify(std::span<const uint32_t> inputs, std::span<const uint32_t> outputs) {
  NND_TRY(RequireUnfinished());
  Subgraph& main = graph_.main();
  std::vector<bool> listed(main.operands.size());
  for (const std::span<const uint32_t> side : {inputs, outputs}) {
    for (const uint32_t index : side) {
      NND_ASSIGN(const Operand* const operand, Edit(index));
      if (listed[index] || operand->lifetime != Lifetime::kTemporary) {
        return BadData("operand {} has a value, or is an input or output already", index);
      }
      listed[index] = true;
    }
  }
  main.inputs.assign(inputs.begin(), inputs.end());
  main.outputs.assign(outputs.begin(), outputs.end());
  for (const uint32_t index : inputs) main.operands[index].lifetime = Lifetime::kInput;
  for (const uint32_t index : outputs) main.operands[index].lifetime = Lifetime::kOutput;
  return {};
}

Status ModelBuilder::SetRelaxed(bool relaxed) {
  NND_TRY(RequireUnfinished());
  graph_.relaxed = relaxed;
  return {};
}

Status ModelBuilder::Finish() {
  NND_TRY(RequireUnfinished());
  finished_ = true;
  Graph graph = std::move(graph_);
  embedded_.clear();
  NND_ASSIGN(added_order_, SortOperations(graph.main()));
  NND_ASSIGN(Model model, Model::Create(std::move(graph)));
  // Values that were set after their operation was added may have raised its level.
  if (model.feature_level() > FeatureLevel::k8) {
    for (const Operation& operation : model.graph().main().operations) {
      NND_TRY(RequireNnapiForm(model.graph(), operation));
    }
  }
  model_ = std::move(model);
  return {};
}

}  // namespace nnd::capi
