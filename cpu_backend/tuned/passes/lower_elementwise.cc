// Elementwise operations, to chains.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

using enum OpType;

/// Emits `chain`, whose last term is the result.
bool EmitChain(const Site& site, Chain chain, std::vector<TensorId> inputs) {
  chain.elements = site.output().dims().elements();
  chain.results = {static_cast<int>(chain.terms.size()) - 1};
  site.rewriter.Emit(site.node, std::move(chain), std::move(inputs), site.node.outputs[0]);
  return true;
}

/// Emits one function of some inputs of the site.
bool EmitFunction(const Site& site, Function function, std::initializer_list<size_t> indices,
                  const SpanParams& params = {}) {
  Chain chain;
  std::vector<TensorId> inputs;
  std::vector<int> arguments;
  for (const size_t index : indices) {
    arguments.push_back(chain.Load(inputs.size()));
    inputs.push_back(site.node.inputs[index]);
  }
  chain.Apply(function, std::move(arguments), params);
  return EmitChain(site, std::move(chain), std::move(inputs));
}

/// An operation from bytes to bytes whose other inputs are single constants has only 256 results.
bool EmitTable(const Site& site) {
  const auto is_bytes = [](const Operand& tensor) {
    return !IsScalar(tensor.type) && ElementBytes(tensor.type) == 1;
  };
  std::vector<Operand> inputs;
  std::vector<TensorId> variables;
  for (const TensorId input : site.node.inputs) {
    Operand& tensor = inputs.emplace_back(site.network[input]);
    if (site.network.omitted(input)) continue;
    if (site.network.constant(input) && tensor.shape.elements() == 1) {
      if (tensor.shape.rank() > 1) tensor.shape = {1};
      continue;
    }
    if (!is_bytes(tensor)) return false;
    variables.push_back(input);
    std::vector<uint8_t> all(256);
    std::iota(all.begin(), all.end(), 0);
    tensor = {tensor.type, {256}, tensor.quantization, Lifetime::kConstant, Bytes::Of(all)};
  }
  if (!is_bytes(site.output()) || variables.empty() ||
      std::ranges::count(variables, variables[0]) != std::ssize(variables)) {
    return false;
  }
  const Operand output{site.output().type, {256}, site.output().quantization};
  const std::vector<Bytes> table = Evaluate(site, inputs, {&output, 1});
  if (table.empty()) return false;
  Chain chain;
  chain.Apply(Function::kLookUp, {chain.Load(0)});
  chain.terms.back().table = table[0];
  return EmitChain(site, std::move(chain), {variables[0]});
}

Result<bool> LowerToTable(const Site& site) { return EmitTable(site); }

template <Function kFunction>
Result<bool> LowerUnary(const Site& site) {
  return IsFloat32(site.input(0)) ? EmitFunction(site, kFunction, {0}) : EmitTable(site);
}

/// Adding -0 leaves every float as it is.
SpanParams Affine(float scale, float offset = -0.0F, Range<float> clamp = kUnbounded) {
  return {.min = clamp.min, .max = clamp.max, .scale = scale, .offset = offset};
}

template <Activation kActivation>
Result<bool> LowerClamp(const Site& site) {
  if (!IsFloat32(site.input(0))) return EmitTable(site);
  return EmitFunction(site, Function::kAffine, {0}, Affine(1, -0.0F, FloatRange(kActivation)));
}

Result<bool> LowerNegation(const Site& site) {
  if (!IsFloat32(site.input(0))) return EmitTable(site);
  return EmitFunction(site, Function::kAffine, {0}, Affine(-1));
}

Result<bool> LowerElu(const Site& site) {
  if (!IsFloat32(site.input(0))) return EmitTable(site);
  const Result<float> alpha = site.op.Float(1);
  return alpha.ok() && EmitFunction(site, Function::kElu, {0}, {.scale = *alpha});
}

Result<bool> LowerGelu(const Site& site) {
  if (!IsFloat32(site.input(0))) return EmitTable(site);
  const Result<bool> by_tanh = site.op.Bool(1);
  return by_tanh.ok() && EmitFunction(site, *by_tanh ? Function::kTanhGelu : Function::kGelu, {0});
}

/// `function` of a tensor and the number `value`, if that is an affine map.
std::optional<SpanParams> AsAffine(Function function, float value, bool value_is_first,
                                   Range<float> clamp) {
  if (!std::isfinite(value)) return std::nullopt;
  int exponent = 0;
  switch (function) {
    case Function::kAdd: return Affine(1, value, clamp);
    case Function::kSubtract:
      return value_is_first ? Affine(-1, value, clamp) : Affine(1, -value, clamp);
    case Function::kMultiply: return Affine(value, -0.0F, clamp);
    case Function::kDivide:
      // Only the reciprocal of a power of two is exact.
      if (value_is_first || std::abs(std::frexp(value, &exponent)) != 0.5F ||
          !std::isnormal(1 / value)) {
        return std::nullopt;
      }
      return Affine(1 / value, -0.0F, clamp);
    case Function::kMaximum: return Affine(1, -0.0F, {value, kUnbounded.max});
    case Function::kMinimum: return Affine(1, -0.0F, {kUnbounded.min, value});
    default: return std::nullopt;
  }
}

bool EmitQuantizedArithmetic(const Site& site, Function function, Range<float> clamp) {
  const Operand& a = site.input(0);
  const Operand& b = site.input(1);
  if (!IsQuant8(a) || !IsQuant8(site.output()) || function == Function::kDivide) return false;
  if (function == Function::kAdd || function == Function::kSubtract) {
    Operand signed_b = {b.type, {}, b.quantization};
    if (function == Function::kSubtract) signed_b.quantization.scale *= -1;
    if (const std::optional<SpanParams> params = ByteSum(a, signed_b, site.output(), clamp)) {
      return EmitFunction(site, Function::kAddBytes, {0, 1}, *params);
    }
  }
  if (function == Function::kMultiply) {
    SpanParams params{
        .scale = a.quantization.scale * b.quantization.scale / site.output().quantization.scale,
        .offset = UnsignedZeroPoint(site.output()),
        .a_flip = SignFlip(a),
        .b_flip = SignFlip(b),
        .a_zero = static_cast<uint8_t>(UnsignedZeroPoint(a)),
        .b_zero = static_cast<uint8_t>(UnsignedZeroPoint(b))};
    SetOutputRange(params, site.output(), clamp);
    if (std::isnormal(params.scale))
      return EmitFunction(site, Function::kMultiplyBytes, {0, 1}, params);
  }
  Chain chain;
  const int real = chain.Apply(function, {LoadReal(chain, 0, a), LoadReal(chain, 1, b)});
  StoreReal(chain, real, site.output(), clamp);
  return EmitChain(site, std::move(chain), {site.node.inputs[0], site.node.inputs[1]});
}

Result<bool> LowerArithmetic(const Site& site, Function function) {
  Range<float> clamp = kUnbounded;
  if (site.node.inputs.size() == 3) {
    const Result<Activation> activation = ParseActivation(site.op, 2);
    if (!activation.ok()) return false;
    clamp = FloatRange(*activation);
  }
  if (!IsFloat32(site.input(0))) {
    return EmitTable(site) || EmitQuantizedArithmetic(site, function, clamp);
  }
  for (const size_t side : {1, 0}) {
    const std::optional<float> value = site.network.FloatValue(site.node.inputs[side]);
    if (const auto affine = value ? AsAffine(function, *value, side == 0, clamp) : std::nullopt) {
      return EmitFunction(site, Function::kAffine, {1 - side}, *affine);
    }
  }
  if (const std::optional<float> slope = site.network.FloatValue(site.node.inputs[1]);
      slope && function == Function::kPrelu) {
    return EmitFunction(site, Function::kLeakyRelu, {0}, {.scale = *slope});
  }
  return EmitFunction(site, function, {0, 1}, {.min = clamp.min, .max = clamp.max});
}

template <Function kFunction>
Result<bool> LowerBinary(const Site& site) {
  return LowerArithmetic(site, kFunction);
}

Result<bool> LowerPower(const Site& site) {
  const std::optional<float> exponent = site.network.FloatValue(site.node.inputs[1]);
  if (!exponent || !IsFloat32(site.input(0))) return EmitTable(site);
  if (*exponent == 2) return EmitFunction(site, Function::kMultiply, {0, 0});
  if (*exponent == -1) return EmitFunction(site, Function::kReciprocal, {0});
  if (*exponent != 0 && std::abs(*exponent) < 1) {
    return EmitFunction(site, Function::kPower, {0}, {.scale = *exponent});
  }
  if (*exponent != 3) return false;
  Chain chain;
  const int x = chain.Load(0);
  chain.Apply(Function::kMultiply, {chain.Apply(Function::kMultiply, {x, x}), x});
  return EmitChain(site, std::move(chain), {site.node.inputs[0]});
}

bool IsPlainInt32(const Operand& tensor) {
  return tensor.type == OperandType::kTensorInt32 && tensor.quantization == Quantization();
}

template <Function kFunction, size_t kFirst = 0>
Result<bool> LowerComparison(const Site& site) {
  if (IsFloat32(site.input(0))) return EmitFunction(site, kFunction, {kFirst, 1 - kFirst});
  if (kFunction == Function::kEqual && IsPlainInt32(site.input(0)) && IsPlainInt32(site.input(1))) {
    return EmitFunction(site, Function::kEqualInt32, {0, 1});
  }
  return EmitTable(site);
}

template <Function kFunction>
Result<bool> LowerLogical(const Site& site) {
  return EmitFunction(site, kFunction, {0, 1});
}

Result<bool> LowerSelect(const Site& site) {
  return IsFloat32(site.output()) && EmitFunction(site, Function::kSelect, {0, 1, 2});
}

Result<bool> LowerCast(const Site& site) {
  const Operand& input = site.input(0);
  if (input.type == site.output().type && input.type != OperandType::kTensorBool8) {
    site.rewriter.ReshapeInto(site.node, site.node.inputs[0], site.node.outputs[0]);
    return true;
  }
  if (!IsFloat32(site.output())) return EmitTable(site);
  if (input.type == OperandType::kTensorBool8) return EmitFunction(site, Function::kFromBool, {0});
  if (input.type == OperandType::kTensorInt32) return EmitFunction(site, Function::kFromInt32, {0});
  return IsQuant8(input) &&
         EmitFunction(site, Function::kDequantize, {0},
                      {.offset = -1.0F * SignFlip(input), .a_flip = SignFlip(input)});
}

/// QUANTIZE and DEQUANTIZE.
Result<bool> LowerConversion(const Site& site) {
  const Operand& input = site.input(0);
  if (!(IsFloat32(input) && IsQuant8(site.output())) &&
      !(IsQuant8(input) && IsFloat32(site.output()))) {
    return EmitTable(site);
  }
  Chain chain;
  StoreReal(chain, LoadReal(chain, 0, input), site.output());
  return EmitChain(site, std::move(chain), {site.node.inputs[0]});
}

/// QUANTIZE_LINEAR and DEQUANTIZE_LINEAR, with one constant scale.
Result<bool> LowerLinearConversion(const Site& site) {
  const bool quantizes = site.node.type == kQuantizeLinear;
  Operand stored = quantizes ? site.output() : site.input(0);
  const std::optional<float> scale = site.network.FloatValue(site.node.inputs[1]);
  const bool has_zero = site.op.has_input(2);
  if (!IsQuant8(stored) || !scale || !(*scale > 0) || !std::isnormal(*scale) ||
      (has_zero && (!site.constant(2) || site.input(2).value.size() != 1))) {
    return false;
  }
  const uint8_t flip = SignFlip(stored);
  stored.quantization = {*scale,
                         has_zero ? (site.input(2).value.as<uint8_t>()[0] ^ flip) - flip : 0};
  Chain chain;
  if (quantizes) {
    StoreReal(chain, chain.Load(0), stored);
    chain.terms.back().function = Function::kQuantizeEven;
  } else {
    LoadReal(chain, 0, stored);
  }
  return EmitChain(site, std::move(chain), {site.node.inputs[0]});
}

constexpr Lowering kElementwiseLowerings[] = {
    {kAdd, LowerBinary<Function::kAdd>},
    {kSub, LowerBinary<Function::kSubtract>},
    {kMul, LowerBinary<Function::kMultiply>},
    {kDiv, LowerBinary<Function::kDivide>},
    {kMaximum, LowerBinary<Function::kMaximum>},
    {kMinimum, LowerBinary<Function::kMinimum>},
    {kPrelu, LowerBinary<Function::kPrelu>},
    {kPow, LowerPower},
    {kRelu, LowerClamp<Activation::kRelu>},
    {kRelu1, LowerClamp<Activation::kRelu1>},
    {kRelu6, LowerClamp<Activation::kRelu6>},
    {kNeg, LowerNegation},
    {kElu, LowerElu},
    {kGelu, LowerGelu},
    {kSoftplus, LowerUnary<Function::kSoftplus>},
    {kAbs, LowerUnary<Function::kAbs>},
    {kSqrt, LowerUnary<Function::kSqrt>},
    {kRsqrt, LowerUnary<Function::kRsqrt>},
    {kFloor, LowerUnary<Function::kFloor>},
    {kCeil, LowerUnary<Function::kCeil>},
    {kRound, LowerUnary<Function::kRound>},
    {kExp, LowerUnary<Function::kExp>},
    {kLog, LowerUnary<Function::kLog>},
    {kTanh, LowerUnary<Function::kTanh>},
    {kLogistic, LowerUnary<Function::kLogistic>},
    {kSin, LowerUnary<Function::kSin>},
    {kCos, LowerUnary<Function::kCos>},
    {kAtan, LowerUnary<Function::kAtan>},
    {kErf, LowerUnary<Function::kErf>},
    {kHardSwish, LowerUnary<Function::kHardSwish>},
    {kEqual, LowerComparison<Function::kEqual>},
    {kNotEqual, LowerComparison<Function::kNotEqual>},
    {kLess, LowerComparison<Function::kLess>},
    {kLessEqual, LowerComparison<Function::kLessEqual>},
    {kGreater, LowerComparison<Function::kLess, 1>},
    {kGreaterEqual, LowerComparison<Function::kLessEqual, 1>},
    {kLogicalNot, LowerToTable},
    {kLogicalAnd, LowerLogical<Function::kAnd>},
    {kLogicalOr, LowerLogical<Function::kOr>},
    {kSelect, LowerSelect},
    {kCast, LowerCast},
    {kQuantize, LowerConversion},
    {kDequantize, LowerConversion},
    {kQuantizeLinear, LowerLinearConversion},
    {kDequantizeLinear, LowerLinearConversion},
};

}  // namespace

std::span<const Lowering> ElementwiseLowerings() { return kElementwiseLowerings; }

}  // namespace nnd::tuned
