#include "cpu_backend/shapes/specializer.h"

#include <algorithm>

#include "cpu_backend/shapes/graph_memory.h"

namespace nnd {
namespace {

constexpr size_t kFreeVisits = 100'000;
constexpr size_t kVisitsPerItem = 4;

bool HasNoWriter(const Operand& operand) {
  return operand.lifetime == Lifetime::kConstant || operand.lifetime == Lifetime::kOmitted ||
         operand.lifetime == Lifetime::kSubgraph;
}

/// Whether NNAPI's RESHAPE, which drivers know, should stand for the operation.
bool IsPlainReshape(OpType type, const Operand& result) {
  using enum OpType;
  return (type == kReshape || type == kReshapeInherit || type == kSqueezeAxes ||
          type == kUnsqueeze) &&
         result.shape.rank() > 0 && result.shape.elements() > 0;
}

/// Marks the results of dequantizing that a convolution or a matrix product reads.
std::vector<bool> DequantizedWeights(const Subgraph& subgraph) {
  using enum OpType;
  constexpr OpType kProducts[] = {kConv2d,          kDepthwiseConv2d, kGroupedConv2d, kConvNd,
                                  kTransposeConv2d, kFullyConnected,  kBatchMatmul,   kMatMul};
  std::vector<bool> dequantized(subgraph.operands.size());
  std::vector<bool> weights(subgraph.operands.size());
  for (const Operation& operation : subgraph.operations) {
    if (operation.type == kDequantize || operation.type == kDequantizeLinear) {
      dequantized[operation.outputs[0]] = true;
    } else if (std::ranges::find(kProducts, operation.type) != std::end(kProducts)) {
      for (const uint32_t input : operation.inputs) weights[input] = dequantized[input];
    }
  }
  return weights;
}

}  // namespace

Specializer::Specializer(const Graph& graph, const SpecializeOptions& options, Formulas* formulas,
                         std::span<const Tensor> samples)
    : graph_(graph),
      options_(options),
      formulas_(formulas),
      folder_(graph, options.account, options.supervision),
      visits_left_(kFreeVisits + kVisitsPerItem * ItemCount(graph)) {
  for (uint32_t i = 0; i < samples.size(); ++i) {
    const Tensor& sample = samples[i];
    if (sample.data == nullptr || sample.elements() > kMaxSmallElements) continue;
    sample_values_[i] = Bytes::Copy({sample.data, sample.size_bytes()});
  }
}

bool Specializer::Afford(uint32_t index) {
  const size_t visits = ItemCount(graph_.subgraphs[index]);
  if (visits > visits_left_) return false;
  visits_left_ -= visits;
  return true;
}

Result<Outline> Specializer::Run(Facts inputs) {
  NND_ASSIGN(OpenSubgraph main, MakeSubgraph(0, std::move(inputs)));
  // A nested attempt takes an interruption for a failure of its own.
  NND_TRY(options_.supervision.Checkpoint());
  return Outline{std::move(main), std::move(nested_)};
}

Result<OpenSubgraph> Specializer::MakeSubgraph(uint32_t index, Facts inputs) {
  const Subgraph& source = graph_.subgraphs[index];
  OpenSubgraph target;
  for (size_t i = 0; i < inputs.size(); ++i) {
    OpenOperand declared{source.input(i)};
    OpenOperand& given = inputs[i].operand;
    if (given.lifetime != Lifetime::kOmitted && declared.shape.CompatibleWith(given.shape)) {
      given.shape = declared.shape = declared.shape.FilledFrom(given.shape);
      declared.open_dims = given.open_dims;
    }
    const uint32_t input = target.Add(std::move(declared), Lifetime::kInput);
    target.inputs.push_back(input);
    inputs[i].read_as = HasNoWriter(given) ? std::nullopt : std::optional(input);
    if (index != 0) inputs[i].sample.reset();
  }
  const std::vector<bool> pinned(source.outputs.size(), formulas_ == nullptr);
  NND_ASSIGN(const Facts outputs, Walk(index, std::move(inputs), pinned, target, false));
  for (const Fact& output : outputs) {
    if (formulas_ == nullptr) {
      target.operands[target.outputs.emplace_back(*output.written_as)].lifetime = Lifetime::kOutput;
    } else {
      target.outputs.push_back(
          output.read_as ? *output.read_as : target.Add(output.operand, output.operand.lifetime));
    }
  }
  target.DropUnused();
  return target;
}

Result<Specializer::Facts> Specializer::Walk(uint32_t index, Facts inputs,
                                             const std::vector<bool>& pinned, OpenSubgraph& target,
                                             bool inlined) {
  const Subgraph& source = graph_.subgraphs[index];
  Facts facts(source.operands.size());
  for (size_t i = 0; i < facts.size(); ++i) {
    if (HasNoWriter(source.operands[i])) facts[i].operand = {source.operands[i]};
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const OpenOperand& given = inputs[i].operand;
    if (given.lifetime != Lifetime::kOmitted && !given.Fits(source.input(i).shape)) {
      return OpFailed("input {} has shape {}, but is declared as {}", i, ToString(given.shape),
                      ToString(source.input(i).shape));
    }
    facts[source.inputs[i]] = std::move(inputs[i]);
  }
  std::vector<uint32_t> readers(facts.size());
  for (const Operation& operation : source.operations) {
    for (const uint32_t input : operation.inputs) ++readers[input];
  }
  std::vector<bool> is_pinned(facts.size());
  for (size_t i = 0; i < pinned.size(); ++i) is_pinned[source.outputs[i]] = pinned[i];

  const std::vector<bool> stays = options_.keep_quantized_weights ? DequantizedWeights(source)
                                                                  : std::vector<bool>(facts.size());

  std::vector<Fact*> arguments;
  for (uint32_t at = 0; at < source.operations.size(); ++at) {
    const Operation& operation = source.operations[at];
    arguments.clear();
    for (const uint32_t input : operation.inputs) arguments.push_back(&facts[input]);
    Site site{source, operation, arguments, {}, inlined || formulas_ != nullptr, target};
    for (const uint32_t output : operation.outputs) {
      site.pinned.push_back(is_pinned[output]);
      site.worth_folding = !stays[output] && (site.worth_folding || readers[output] > 0);
    }
    const uint32_t origin = index == 0 && !options_.origins.empty() ? options_.origins[at] : at;
    const size_t first = target.operations.size();
    Result<Facts> outputs = Visit(site);
    if (!outputs.ok()) return InOperation(outputs.status(), source, operation, origin);
    for (OpenOperation& kept : std::span(target.operations).subspan(first)) kept.origin = origin;
    for (size_t i = 0; i < outputs->size(); ++i) {
      const Fact& fact = facts[operation.outputs[i]] = std::move((*outputs)[i]);
      if (index == 0 && options_.on_shape)
        options_.on_shape(operation.outputs[i], fact.operand.shape);
    }
    // A chain of folds over a weight holds one intermediate copy at a time.
    for (const uint32_t input : operation.inputs) {
      if (--readers[input] == 0 && source.operands[input].lifetime != Lifetime::kOutput) {
        facts[input].operand.value = {};
      }
    }
  }
  Facts outputs;
  for (const uint32_t output : source.outputs) outputs.push_back(std::move(facts[output]));
  return outputs;
}

Result<Specializer::Facts> Specializer::Visit(const Site& site) {
  NND_TRY(options_.supervision.Checkpoint());
  const OpType type = site.operation.type;
  if (type == OpType::kIf) {
    NND_ASSIGN(const std::optional<uint32_t> branch, ChooseBranch(site));
    if (branch) return InlineIf(site, *branch);
  }
  Facts outputs;
  for (const uint32_t output : site.operation.outputs) {
    outputs.push_back({{site.source.operands[output]}});
  }
  if (formulas_ != nullptr) {
    NND_TRY(OutlineOperation(site, outputs));
  } else if (type == OpType::kIf) {
    VisitIf(site, outputs);
  } else if (type == OpType::kWhile) {
    VisitWhile(site, outputs);
  } else {
    NND_ASSIGN(const bool inferred, InferAndFold(site, outputs));
    const bool folded = !outputs.empty() && outputs[0].operand.lifetime == Lifetime::kConstant;
    if (folded && std::ranges::count(site.pinned, true) == 0) return outputs;
    if (inferred && IsPlainReshape(type, outputs[0].operand)) {
      KeepAsReshape(site, outputs);
    } else {
      Keep(site, outputs);
    }
  }
  return outputs;
}

Result<bool> Specializer::InferAndFold(const Site& site, Facts& outputs) {
  const OpSpec* const spec = FindOp(site.operation.type);
  if (spec == nullptr) return false;
  // No operation does without its first input.
  const bool may_lose_input =
      spec->accepts_omitted && !site.inputs.empty() &&
      std::ranges::any_of(site.inputs.subspan(1), [](const Fact* f) { return f->may_be_omitted; });
  if (may_lose_input) return false;
  if (std::ranges::any_of(site.inputs, [](const Fact* f) { return f->operand.open(); })) {
    return InferOpen(site, outputs);
  }

  std::vector<Tensor> inputs;
  std::vector<Bytes> values;
  for (const Fact* input : site.inputs) {
    inputs.push_back(Tensor::Declared(input->operand));
    values.push_back(input->operand.value);
  }
  std::vector<Tensor> results;
  for (const Fact& output : outputs) results.push_back(Tensor::Declared(output.operand));
  const OpContext op(spec->type, inputs, results);
  const Status status = InferShapes(*spec, op);
  if (status.code() == Code::kIncomplete) return false;
  NND_TRY(status);
  std::vector<Bytes> folded;
  const auto small = [](const Tensor& result) {
    return result.shape.known() && result.elements() <= kMaxSmallElements;
  };
  if (site.worth_folding && (options_.folds_weights || std::ranges::all_of(results, small))) {
    NND_ASSIGN(folded, folder_.Fold(site.source, site.operation, op, values));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].operand.shape = results[i].shape;
    if (folded.empty()) continue;
    outputs[i].operand.lifetime = Lifetime::kConstant;
    outputs[i].operand.value = std::move(folded[i]);
  }
  return true;
}

void Specializer::KeepAsReshape(const Site& site, Facts& outputs) {
  const Shape& shape = outputs[0].operand.shape;
  Fact dims{{{.type = OperandType::kTensorInt32,
              .shape = {static_cast<int64_t>(shape.rank())},
              .lifetime = Lifetime::kConstant,
              .value = Bytes::Of(std::vector<int32_t>(shape.begin(), shape.end()))}}};
  Fact* const inputs[] = {site.inputs[0], &dims};
  Keep({site.source, {.type = OpType::kReshape}, inputs, {}, true, site.target}, outputs);
}

void Specializer::Keep(const Site& site, Facts& outputs, Stage stage) {
  OpenOperation operation{{.type = site.operation.type}, 0, stage};
  for (Fact* input : site.inputs) {
    if (!input->read_as) input->read_as = site.target.Add(input->operand, input->operand.lifetime);
    operation.inputs.push_back(*input->read_as);
  }
  for (Fact& output : outputs) {
    output.written_as = site.target.Add(output.operand, Lifetime::kTemporary);
    if (output.operand.lifetime != Lifetime::kConstant) output.read_as = output.written_as;
    output.late = stage >= Stage::kAlone;
    operation.outputs.push_back(*output.written_as);
  }
  site.target.operations.push_back(std::move(operation));
}

}  // namespace nnd
