#include "tools/random_graph/draft.h"

#include <cmath>

#include "core/base/half.h"

namespace nnd {
namespace {

using enum OperandType;

template <typename T, typename Draw>
Bytes Fill(const Shape& shape, Draw draw) {
  std::vector<T> values(shape.elements());
  for (T& value : values) value = static_cast<T>(draw());
  return Bytes::Of(values);
}

float WithBits(float value, int bits) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::round(std::ldexp(fraction, bits)), exponent - bits);
}

}  // namespace

uint64_t Random::Next() {
  uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

Quantization Draft::QuantizationFor(OperandType type) {
  if (type != kTensorQuant8Asymm && type != kTensorQuant8AsymmSigned) return {};
  return {Real(0.01F, 0.03F), Int(-30, 30) + (type == kTensorQuant8Asymm ? 128 : 0)};
}

Bytes Draft::RandomBytes(const Operand& like, Domain domain) {
  const auto real = [&] { return Real(domain.low, domain.high); };
  switch (like.type) {
    case kTensorFloat32:
      if (options_->float32_bits == kFloat32Bits) return Fill<float>(like.shape, real);
      return Fill<float>(like.shape, [&] { return WithBits(real(), options_->float32_bits); });
    case kTensorFloat16: return Fill<Half>(like.shape, real);
    case kTensorInt32: return Fill<int32_t>(like.shape, [&] { return std::ceil(4 * real()); });
    case kTensorBool8: return Fill<uint8_t>(like.shape, [&] { return Int(0, 1); });
    case kTensorQuant16Symm:
      return Fill<int16_t>(like.shape, [&] { return real() / like.quantization.scale; });
    case kTensorQuant8Symm:
    case kTensorQuant8SymmPerChannel:
      return Fill<int8_t>(like.shape, [&] { return Int(-127, 127); });
    default: return Fill<uint8_t>(like.shape, [&] { return Int(0, 255); });
  }
}

uint32_t Draft::RandomInput(const Operand& like, Domain domain) {
  input_values_.push_back({like.shape, RandomBytes(like, domain)});
  return Input(like.type, like.shape, like.quantization);
}

uint32_t Draft::RandomConstant(const Operand& like, Domain domain) {
  return Constant(like.type, like.shape, RandomBytes(like, domain), like.quantization);
}

uint32_t Draft::RandomWeights(const Operand& like, Domain domain) {
  return Unusual() ? RandomInput(like, domain) : RandomConstant(like, domain);
}

uint32_t Draft::FloatFor(OperandType type, float value) {
  if (type != kTensorFloat16) return Float32(value);
  return Constant(kFloat16, {}, Bytes::Of<Half>({Half(value)}));
}

uint32_t Draft::Int32Tensor(const Shape& shape, const std::vector<int32_t>& values) {
  return Constant(kTensorInt32, shape, Bytes::Of(values));
}

void Draft::Emit(OpType type, std::vector<uint32_t> inputs, const Operand& like, size_t outputs) {
  std::vector<uint32_t> results(outputs);
  for (uint32_t& result : results) {
    result = Temporary(like.type, Shape::UnknownRank(), like.quantization);
  }
  AddOperation(type, std::move(inputs), std::move(results));
}

uint32_t Draft::Refer(Subgraph subgraph) {
  nested_.subgraphs.push_back(std::move(subgraph));
  return SubgraphReference(static_cast<uint32_t>(nested_.subgraphs.size() - 1));
}

GraphCase Draft::Finish() const {
  GraphBuilder builder = *static_cast<const GraphBuilder*>(this);
  std::vector<bool> read(builder.subgraph().operands.size());
  for (const Operation& operation : builder.subgraph().operations) {
    for (const uint32_t index : operation.inputs) read[index] = true;
  }
  for (const uint32_t index : scratch_) read[index] = true;
  for (uint32_t index = 0; index < read.size(); ++index) {
    if (!read[index] && operand(index).lifetime == Lifetime::kTemporary) builder.MarkOutput(index);
  }
  Graph graph = nested_;
  graph.main() = std::move(builder.subgraph());
  return {std::move(graph), input_values_};
}

}  // namespace nnd
