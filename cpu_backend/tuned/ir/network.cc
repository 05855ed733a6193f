#include "cpu_backend/tuned/ir/network.h"

#include <algorithm>
#include <cmath>

namespace nnd::tuned {
namespace {

std::vector<Tensor> Declare(const Network& network, const std::vector<TensorId>& ids) {
  std::vector<Tensor> tensors;
  for (const TensorId id : ids) tensors.push_back(Tensor::Declared(network[id]));
  return tensors;
}

}  // namespace

std::optional<Lanes> Reduction::lanes() const {
  Lanes result;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (axes[axis] && result.inner > 1) return std::nullopt;
    (axes[axis] ? result.size : (result.size > 1 ? result.inner : result.outer)) *= shape[axis];
  }
  return result;
}

TensorId Network::Add(Operand tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Network::AddLike(TensorId model, const Shape& shape) {
  return Add(
      {.type = tensors[model].type, .shape = shape, .quantization = tensors[model].quantization});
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

bool CanCombine(const Operand& input, const Operand& output, Combiner combiner, int64_t count) {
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
