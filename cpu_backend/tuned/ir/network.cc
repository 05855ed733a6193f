#include "cpu_backend/tuned/ir/network.h"

#include <algorithm>
#include <cmath>

namespace nnd::tuned {
namespace {

std::vector<Tensor> Declare(const Network& network, const std::vector<TensorId>& ids) {
  std::vector<Tensor> tensors;
  tensors.reserve(ids.size());
  for (const TensorId id : ids) {
    Tensor& tensor = tensors.emplace_back(Tensor::Declared(network[id]));
    if (!network.constant(id)) tensor.data = nullptr;
  }
  return tensors;
}

using Replace = std::function<Size(Size)>;

template <typename Form>
void ReplaceIn(Form& form, const Replace& replace) {
  const auto all = [&](auto&... sizes) { ((sizes = replace(sizes)), ...); };
  if constexpr (requires { form.open_sizes; }) {
    if (!form.open_sizes.empty()) {
      for (Size& size : form.open_sizes) all(size);
      if constexpr (std::is_same_v<Form, Attention>) {
        form.open_sizes = AssignSizes(AttentionFields(form), std::move(form.open_sizes));
      } else {
        form.open_sizes = AssignSizes(GeometryFields(form), std::move(form.open_sizes));
      }
    }
  }
  if constexpr (std::is_same_v<Form, Attention>) {
    ReplaceIn(form.weights, replace);
  } else if constexpr (std::is_same_v<Form, ConvolutionBlock>) {
    for (Convolution& layer : form.layers) ReplaceIn(layer, replace);
  } else if constexpr (std::is_same_v<Form, Chain>) {
    all(form.elements, form.columns);
    for (Term& term : form.terms) {
      if (term.load) all(term.load->repeat, term.load->period);
    }
  } else if constexpr (std::is_same_v<Form, Rearrangement>) {
    for (Region& region : form.regions) {
      all(region.from, region.to);
      for (Loop& loop : region.loops) all(loop.size, loop.from_stride, loop.to_stride);
    }
  } else if constexpr (std::is_same_v<Form, Reduction>) {
    for (size_t axis = 0; axis < form.dims.rank(); ++axis) all(form.dims[axis]);
  } else if constexpr (std::is_same_v<Form, Recurrence>) {
    all(form.steps, form.batches);
  }
}

}  // namespace

void ReplaceSizes(Node& node, const Replace& replace) {
  std::visit(
      [&](auto& box) {
        if constexpr (requires { *box; }) ReplaceIn(*box, replace);
      },
      node.detail);
}

std::vector<int64_t*> ProductFields(MatMulParams& product) {
  std::vector fields{&product.rows, &product.depth, &product.columns};
  for (Shape* const shape : {&product.a_batches, &product.b_batches, &product.batches}) {
    for (size_t axis = 0; axis < shape->rank(); ++axis) fields.push_back(&(*shape)[axis]);
  }
  return fields;
}

std::vector<int64_t*> AttentionFields(Attention& attention) {
  std::vector<int64_t*> fields = ProductFields(attention.scores);
  std::ranges::copy(ProductFields(attention.mixture), std::back_inserter(fields));
  return fields;
}

std::optional<OpenLanes> Reduction::lanes() const {
  OpenLanes result;
  for (size_t axis = 0; axis < dims.rank(); ++axis) {
    if (dims[axis] == 1) continue;
    if (axes[axis] && result.inner > 1) return std::nullopt;
    (axes[axis] ? result.size : (result.size > 1 ? result.inner : result.outer)) *= dims[axis];
  }
  return result;
}

bool Network::open(const Node& node) const {
  const auto is_open = [&](TensorId id) { return tensors[id].open(); };
  return std::ranges::any_of(node.inputs, is_open) || std::ranges::any_of(node.outputs, is_open);
}

Result<Findings<Size>> Network::Apply(Rule rule, const Node& node) const {
  if (!open(node)) {
    NND_ASSIGN(const Findings<int64_t> found, rule(*NodeOperation(*this, node)));
    return Findings<Size>{found.fixed,
                          {found.sizes.begin(), found.sizes.end()},
                          {found.offsets.begin(), found.offsets.end()}};
  }
  std::vector<const OpenOperand*> operands;
  for (const auto* list : {&node.inputs, &node.outputs}) {
    for (const TensorId id : *list) operands.push_back(&tensors[id]);
  }
  return formulas->Apply(rule, node.type, operands, node.inputs.size());
}

TensorId Network::Add(Operand tensor) {
  tensors.push_back({std::move(tensor)});
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Network::AddLike(TensorId model, const Dims& dims) {
  const TensorId id =
      Add({.type = tensors[model].type, .quantization = tensors[model].quantization});
  tensors[id].set_dims(dims);
  return id;
}

TensorId Network::AddConstant(OperandType type, const Shape& shape, Bytes value) {
  return Add(
      {.type = type, .shape = shape, .lifetime = Lifetime::kConstant, .value = std::move(value)});
}

bool Network::SameEncoding(TensorId a, TensorId b) const {
  return tensors[a].type == tensors[b].type && tensors[a].quantization == tensors[b].quantization;
}

std::optional<float> Network::FloatValue(TensorId id) const {
  if (!constant(id) || !IsFloat32(tensors[id]) || elements(id) != 1) return std::nullopt;
  return tensors[id].value.as<float>()[0];
}

void Network::RemoveUnusedNodes() {
  std::vector<bool> needed(tensors.size());
  for (const TensorId output : outputs) needed[output] = true;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(),
                     [&](TensorId output) { return needed[output]; })) {
      node->outputs.clear();
      continue;
    }
    for (const TensorId input : node->inputs) needed[input] = true;
  }
  std::erase_if(nodes, [](const Node& node) { return node.outputs.empty(); });
}

bool IsOpen(const Network& network, Node& node) {
  bool open = network.open(node);
  ReplaceSizes(node, [&](Size size) {
    open = open || size.open();
    return size;
  });
  return open;
}

bool HasFloat64(const Network& network, const Node& node) {
  const auto is_float64 = [&](TensorId id) {
    return network[id].type == OperandType::kTensorFloat64;
  };
  return std::ranges::any_of(node.inputs, is_float64) ||
         std::ranges::any_of(node.outputs, is_float64);
}

NodeOperation::NodeOperation(const Network& network, const Node& node)
    : inputs_(Declare(network, node.inputs)),
      outputs_(Declare(network, node.outputs)),
      context_(node.type, inputs_, outputs_) {}

Result<NewConstant> NewConstant::Allocate(uint64_t size_bytes,
                                          const std::shared_ptr<MemoryAccount>& account) {
  NND_ASSIGN(Buffer buffer, Buffer::Allocate(size_bytes, account, "a compiled constant"));
  const std::span<const std::byte> view(buffer.data(), size_bytes);
  return NewConstant{Bytes(view, std::make_shared<const Buffer>(std::move(buffer)))};
}

Range<int32_t> StoredClamp(Range<float> clamp, OperandType type, const Quantization& quantization) {
  const Range<int64_t> limits = StoredRange(type);
  const auto store = [&](float real) {
    const double stored = double{std::round(real / quantization.scale)} + quantization.zero_point;
    return static_cast<int32_t>(std::clamp<double>(stored, limits.min, limits.max));
  };
  return {store(clamp.min), store(clamp.max)};
}

bool CanCombine(const Operand& input, const Operand& output, Combiner combiner, Size count) {
  if (IsFloat32(input)) return IsFloat32(output);
  if (!IsQuant8(input) || !IsQuant8(output)) return false;
  if (combiner != Combiner::kSum) {
    return input.type == output.type && input.quantization == output.quantization;
  }
  // Sums of bytes must fit an int32, and their scaling a float.
  return count < (1 << 23) && input.quantization.scale / output.quantization.scale < 0x1p16F;
}

std::optional<SpanParams> ByteSum(const Operand& a, const Operand& b, const Operand& sum,
                                  Range<float> clamp) {
  constexpr float kMaxRatio = 256;
  SpanParams params{.scale = a.quantization.scale / sum.quantization.scale,
                    .b_scale = b.quantization.scale / sum.quantization.scale,
                    .a_flip = SignFlip(a),
                    .b_flip = SignFlip(b)};
  if (!(std::abs(params.scale) + std::abs(params.b_scale) < kMaxRatio)) return std::nullopt;
  params.offset = UnsignedZeroPoint(sum) - UnsignedZeroPoint(a) * params.scale -
                  UnsignedZeroPoint(b) * params.b_scale;
  SetOutputRange(params, sum, clamp);
  return params;
}

void SetOutputRange(SpanParams& params, const Operand& output, Range<float> clamp) {
  if (IsQuant8(output)) {
    const Range<int32_t> stored = StoredClamp(clamp, output.type, output.quantization);
    params.out_flip = SignFlip(output);
    clamp = {static_cast<float>(stored.min + params.out_flip),
             static_cast<float>(stored.max + params.out_flip)};
  }
  params.min = clamp.min;
  params.max = clamp.max;
}

}  // namespace nnd::tuned
