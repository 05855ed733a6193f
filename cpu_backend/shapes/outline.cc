#include "cpu_backend/shapes/outline.h"

#include <algorithm>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/shapes/specializer.h"

namespace nnd {
namespace {

/// The rank, and the dimensions, of each output; or nothing, if only running it shows them.
Result<Findings<int64_t>> OutputShapes(const OpContext& op) {
  NND_TRY(InferShapes(*FindOp(op.type()), op));
  Findings<int64_t> found;
  for (const Tensor& output : op.outputs()) {
    if (!output.shape.known()) return Findings<int64_t>();
    found.fixed.push_back(static_cast<int64_t>(output.rank()));
    found.sizes.insert(found.sizes.end(), output.shape.begin(), output.shape.end());
  }
  return found;
}

class SmallHost final : public KernelHost {
 public:
  Status AllocateOutput(size_t /*index*/) override { return OpFailed("its shape is not known"); }
  Result<std::byte*> AllocateScratch(uint64_t size_bytes) override {
    NND_ASSIGN(Buffer buffer, Buffer::Allocate(size_bytes, nullptr, "working memory"));
    return scratch_.emplace_back(std::move(buffer)).data();
  }
  Status Checkpoint() override { return {}; }

 private:
  std::vector<Buffer> scratch_;
};

/// The elements of output 0, which is the only one. All operands are small, with fixed shapes.
Result<Findings<int64_t>> OutputElements(const OpContext& op) {
  constexpr double kMaxCost = 10'000;
  NND_TRY(InferShapes(*FindOp(op.type()), op));
  if (OperationCost(op) > kMaxCost) return OpFailed("it is too much work");
  std::array<int64_t, kMaxSmallElements + kTensorTailBytes / sizeof(int64_t)> storage{};
  Tensor& output = op.output(0);
  output.data = reinterpret_cast<std::byte*>(storage.data());
  SmallHost host;
  if (output.elements() > 0) {
    NND_TRY(RunKernel(*KernelTable::Standard().Find({}, op.type()), KernelContext(op, host)));
  }
  Findings<int64_t> found;
  for (int64_t i = 0; i < output.elements(); ++i) {
    found.sizes.push_back(LoadBits(output.data, ElementBytes(output.type()), i));
  }
  output.data = nullptr;
  return found;
}

bool IsSmallVariable(const Specializer::Fact* fact) {
  return fact->operand.lifetime <= Lifetime::kOutput && fact->operand.small();
}

}  // namespace

Status Specializer::OutlineOperation(const Site& site, Facts& outputs) {
  const OpType type = site.operation.type;
  const bool late = std::ranges::any_of(site.inputs, &Fact::late);
  if (late || IsControlFlow(type)) {
    if (late || !OutlineControlFlow(site, outputs)) KeepLate(site, outputs);
    return {};
  }
  const auto known = [](const Fact& output) { return output.operand.shape.known(); };
  NND_ASSIGN(bool inferred, InferAndFold(site, outputs));
  if (!inferred && !std::ranges::all_of(outputs, known) && TakeParameters(site, outputs)) {
    NND_ASSIGN(inferred, InferAndFold(site, outputs));
  }
  if (!std::ranges::all_of(outputs, known)) {
    KeepLate(site, outputs);
  } else if (outputs.empty() || outputs[0].operand.lifetime != Lifetime::kConstant) {
    const bool checked = inferred && !FindOp(type)->shapes_depend_on_data;
    Keep(site, outputs, checked ? Stage::kKnown : Stage::kUnchecked);
  }
  return {};
}

Result<bool> Specializer::InferOpen(const Site& site, Facts& outputs) {
  const OpType type = site.operation.type;
  std::vector<const OpenOperand*> operands;
  for (const Fact* input : site.inputs) operands.push_back(&input->operand);
  for (const Fact& output : outputs) operands.push_back(&output.operand);
  const auto apply = [&](Rule rule) {
    return formulas_->Apply(rule, type, operands, site.inputs.size());
  };
  const Result<Findings<Size>> shapes = apply(OutputShapes);
  if (shapes.status().code() == Code::kIncomplete) return false;
  NND_TRY(shapes.status());
  if (shapes->fixed.empty()) return true;
  const OpenOperand& first = site.inputs[0]->operand;
  std::span<const Size> sizes = shapes->sizes;
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].operand.set_dims(Dims(sizes.first(shapes->fixed[i])));
    sizes = sizes.subspan(shapes->fixed[i]);
  }

  OpenOperand& output = outputs[0].operand;
  if (type == OpType::kShape || type == OpType::kRank) {
    for (const Size size : std::exchange(output.open_dims, {})) size.Fix();
    const Dims values = type == OpType::kShape ? first.dims() : Dims{first.shape.rank()};
    output.set_elements({values.begin(), values.end()});
    return true;
  }
  const auto has_small_value = [](const Fact* input) {
    const Lifetime lifetime = input->operand.lifetime;
    return lifetime == Lifetime::kOmitted ||
           (lifetime == Lifetime::kConstant && input->operand.small());
  };
  const OpSpec& spec = *FindOp(type);
  if (outputs.size() != 1 || output.open() || !output.small() || spec.random ||
      spec.shapes_depend_on_data || !std::ranges::all_of(site.inputs, has_small_value)) {
    return true;
  }
  if (OnlyChangesShape(type) && first.open()) {
    output.set_elements(first.open_elements);
  } else if (const Result<Findings<Size>> elements = apply(OutputElements); elements.ok()) {
    output.set_elements(elements->sizes);
  }
  return true;
}

bool Specializer::HasSampleValue(const Fact& fact) const {
  return fact.sample && IsSmallVariable(&fact) && sample_values_.contains(*fact.sample);
}

void Specializer::TakeValue(Fact& input) {
  formulas_->TakeValue(*input.sample, sample_values_[*input.sample], input.operand);
  input.read_as.reset();
}

bool Specializer::TakeParameters(const Site& site, const Facts& outputs) {
  const OpSpec* const spec = FindOp(site.operation.type);
  if (spec == nullptr || spec->shapes_depend_on_data) return false;
  std::vector<Tensor> inputs;
  for (const Fact* input : site.inputs) inputs.push_back(Tensor::Declared(input->operand));
  // Parameters follow the data.
  for (size_t first = inputs.size(); first-- > 0;) {
    if (!HasSampleValue(*site.inputs[first])) continue;
    inputs[first].data = const_cast<std::byte*>(sample_values_[*site.inputs[first]->sample].data());
    std::vector<Tensor> results;
    for (const Fact& output : outputs) results.push_back(Tensor::Declared(output.operand));
    if (InferShapes(*spec, OpContext(spec->type, inputs, results)).code() == Code::kIncomplete) {
      continue;
    }
    for (Fact* const input : site.inputs.subspan(first)) {
      if (HasSampleValue(*input)) TakeValue(*input);
    }
    return true;
  }
  return false;
}

void Specializer::KeepLate(const Site& site, Facts& outputs) {
  const OpType type = site.operation.type;
  const OpSpec* const spec = FindOp(type);
  const auto will_be_known = [&](const Fact* f) {
    return IsSmallVariable(f) && !HasSampleValue(*f);
  };
  const bool awaits_values = type == OpType::kIf
                                 ? will_be_known(site.inputs[0])
                                 : spec != nullptr && !spec->shapes_depend_on_data &&
                                       type != OpType::kWhile &&
                                       std::ranges::any_of(site.inputs, will_be_known);
  const bool can_be_outlined = awaits_values || std::ranges::any_of(site.inputs, &Fact::late);
  const Stage stage = can_be_outlined ? Stage::kLater : Stage::kAlone;
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].operand = {site.source.operands[site.operation.outputs[i]]};
  }
  if (!IsControlFlow(type)) return Keep(site, outputs, stage);
  const std::span<Fact* const> callees = site.inputs.subspan(type == OpType::kIf ? 1 : 0);
  KeepWith(
      {CopyNested(callees[0]->operand.subgraph, {}), CopyNested(callees[1]->operand.subgraph, {})},
      site, outputs, stage);
}

Result<Outline> OutlineGraph(const Graph& graph, std::span<const Tensor> samples,
                             Formulas& formulas, const SpecializeOptions& options) {
  Specializer::Facts inputs;
  for (uint32_t i = 0; i < samples.size(); ++i) {
    inputs.push_back(
        {.operand = formulas.AddInput(graph.main().input(i), samples[i]), .sample = i});
  }
  return Specializer(graph, options, &formulas, samples).Run(std::move(inputs));
}

}  // namespace nnd
