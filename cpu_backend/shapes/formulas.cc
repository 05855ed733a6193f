#include "cpu_backend/shapes/formulas.h"

#include <algorithm>

#include "core/base/tensor_layout.h"

namespace nnd {
namespace {

constexpr int64_t kOmittedRank = -1;

bool IsWeights(const OpenOperand& operand) {
  return operand.lifetime == Lifetime::kConstant && !operand.small() &&
         !kIndexTensors.contains(operand.type);
}

int64_t SymbolNumber(Size size) { return size.open() ? int64_t{size.symbol()->index} : -1; }

/// Equal for operations that a rule cannot tell apart, whatever the shapes.
std::string ApplicationKey(Rule rule, OpType type, std::span<const OpenOperand* const> operands,
                           size_t input_count) {
  std::string key;
  const auto add = [&](const auto&... values) {
    (key.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
  };
  add(reinterpret_cast<uintptr_t>(rule), type, input_count);
  for (const OpenOperand* operand : operands) {
    const Quantization& quantization = operand->quantization;
    const bool has_value = operand->lifetime == Lifetime::kConstant && !IsWeights(*operand);
    add(operand->type, operand->lifetime == Lifetime::kOmitted, has_value, quantization.scale,
        quantization.zero_point, quantization.channel_scales.size(), quantization.channel_dim,
        operand->shape.has_rank(), operand->shape.rank(), operand->open_dims.size(),
        operand->open_elements.size());
    for (const int64_t dim : operand->shape) add(dim);
    for (const Size size : operand->open_dims) add(SymbolNumber(size));
    for (const Size size : operand->open_elements) add(SymbolNumber(size));
    if (has_value && operand->small()) {
      key.append(reinterpret_cast<const char*>(operand->value.data()), operand->value.size());
    } else if (has_value) {
      add(reinterpret_cast<uintptr_t>(operand->value.data()));
    }
  }
  return key;
}

bool HasConstant(const OpenOperand& operand, int64_t value) {
  const auto matches = [&](Size size) { return !size.open() && size.sample() == value; };
  if (std::ranges::any_of(operand.dims(), matches)) return true;
  if (operand.lifetime != Lifetime::kConstant || !operand.small()) return false;
  for (int64_t i = 0; i < operand.shape.elements(); ++i) {
    if (matches(operand.element(i))) return true;
  }
  return false;
}

}  // namespace

Shape Valuation::ShapeOf(const OpenOperand& operand) const {
  Shape shape = operand.shape;
  for (size_t axis = 0; axis < operand.open_dims.size(); ++axis) {
    shape[axis] = (*this)(operand.open_dims[axis]);
  }
  return shape;
}

Operand Valuation::operator()(const OpenOperand& operand) const {
  OpenOperand bound{operand};
  bound.shape = ShapeOf(operand);
  if (!operand.open_elements.empty()) {
    std::vector<Size> elements;
    for (const Size element : operand.open_elements) elements.emplace_back((*this)(element));
    bound.set_elements(elements);
  }
  return static_cast<Operand&&>(bound);
}

bool Formulas::Expectation::Accept(int64_t value, Valuation& valuation) const {
  if (sets) valuation.values_[size.symbol()->index] = value;
  return valuation(size) == value;
}

Formulas::Expectation Formulas::NewSymbol(int64_t sample) {
  symbols_.push_back({this, static_cast<uint32_t>(symbols_.size())});
  sample_.values_.push_back(sample);
  return {{sample, &symbols_.back()}, true};
}

Formulas::Expectation Formulas::Guess(int64_t sample) {
  // A dimension of 0 or 1 changes what an operation does.
  if (!generalizes_ || sample == 0 || sample == 1) return {sample};
  if (const auto found = by_sample_.find(sample); found != by_sample_.end()) return {found->second};
  const Expectation fresh = NewSymbol(sample);
  by_sample_.emplace(sample, fresh.size);
  return fresh;
}

OpenOperand Formulas::AddInput(const Operand& declared, const Tensor& sample) {
  OpenOperand input{declared};
  if (sample.omitted) {
    signature_.push_back({kOmittedRank});
    input.lifetime = Lifetime::kOmitted;
    return input;
  }
  signature_.push_back({sample.rank()});
  Dims dims;
  for (size_t axis = 0; axis < sample.rank(); ++axis) {
    const bool fixed = axis < declared.shape.rank() && declared.shape[axis] != kUnknownDim;
    signature_.push_back(fixed ? Expectation{sample.shape[axis]} : Guess(sample.shape[axis]));
    dims.Append(signature_.back().size);
  }
  input.set_dims(dims);
  return input;
}

void Formulas::TakeValue(uint32_t index, const Bytes& sample, OpenOperand& input) {
  for (const Size size : std::exchange(input.open_dims, {})) size.Fix();
  taken_.push_back(index);
  std::vector<Size> elements;
  for (int64_t i = 0; i < input.shape.elements(); ++i) {
    const int64_t bits = LoadBits(sample.data(), ElementBytes(input.type), i);
    // The signature is read before any step, so it cannot be compared with a step's result.
    const bool fixed = !generalizes_ || bits == 0 || bits == 1;
    signature_.push_back(fixed ? Expectation{bits} : NewSymbol(bits));
    elements.push_back(signature_.back().size);
    if (!fixed) by_sample_.emplace(bits, elements.back());
  }
  input.set_elements(elements);
}

Size Formulas::Add(Size::Arithmetic arithmetic, Size a, Size b, int64_t result) {
  const auto [entry, is_new] = calculations_.try_emplace(
      {static_cast<int64_t>(arithmetic), SymbolNumber(a), a.sample(), SymbolNumber(b), b.sample()});
  if (is_new) {
    const bool compares = arithmetic >= Size::Arithmetic::kEqual;
    const Expectation expected = compares ? Expectation{result} : NewSymbol(result);
    steps_.emplace_back(Calculation{arithmetic, a, b, expected});
    entry->second = expected.size;
  }
  return entry->second;
}

Result<Findings<Size>> Formulas::Apply(Rule rule, OpType type,
                                       std::span<const OpenOperand* const> operands,
                                       size_t input_count) {
  std::string key = ApplicationKey(rule, type, operands, input_count);
  auto known = applications_.find(key);
  if (known == applications_.end()) {
    Application application{rule, type, {}, input_count};
    for (const OpenOperand* operand : operands) {
      OpenOperand& copy = application.operands.emplace_back(*operand);
      copy.name = {};
      if (!IsWeights(copy)) continue;
      copy.lifetime = Lifetime::kTemporary;
      copy.value = {};
    }
    NND_ASSIGN(const Findings<int64_t> found, Run(application, sample_));
    Findings<Expectation>& results = application.results;
    results.fixed = found.fixed;
    const std::optional<std::vector<int64_t>> doubled = Probe(application, found.sizes.size());
    for (const int64_t size : found.sizes) {
      const auto has_it = [&](const OpenOperand* operand) { return HasConstant(*operand, size); };
      const bool constant = doubled ? (*doubled)[results.sizes.size()] == size
                                    : std::ranges::any_of(operands, has_it);
      results.sizes.push_back(constant ? Expectation{size} : Guess(size));
    }
    for (const int64_t offset : found.offsets) results.offsets.push_back(NewSymbol(offset));
    known = applications_.emplace(std::move(key), std::move(application)).first;
    steps_.emplace_back(&known->second);
  }
  const Findings<Expectation>& results = known->second.results;
  Findings<Size> findings{results.fixed};
  for (const Expectation& size : results.sizes) findings.sizes.push_back(size.size);
  for (const Expectation& offset : results.offsets) findings.offsets.push_back(offset.size);
  return findings;
}

std::optional<std::vector<int64_t>> Formulas::Probe(const Application& application,
                                                    size_t count) const {
  Valuation doubled = sample_;
  for (const OpenOperand& operand : application.operands) {
    for (const auto* sizes : {&operand.open_dims, &operand.open_elements}) {
      for (const Size size : *sizes) {
        if (!size.open()) continue;
        if (size.sample() < -kMaxDim || size.sample() > kMaxDim) return std::nullopt;
        doubled.values_[size.symbol()->index] = 2 * size.sample();
      }
    }
    if (!Shape::Checked(doubled.ShapeOf(operand).dims()).ok()) return std::nullopt;
  }
  Result<Findings<int64_t>> found = Run(application, doubled);
  if (!found.ok() || found->sizes.size() != count) return std::nullopt;
  return std::move(found->sizes);
}

void Formulas::Assume(std::function<bool(const Valuation&)> holds) {
  steps_.emplace_back(std::move(holds));
}

Result<Findings<int64_t>> Formulas::Run(const Application& application,
                                        const Valuation& valuation) {
  struct Storage {
    alignas(int64_t) std::byte bytes[kMaxSmallElements * sizeof(int64_t) + kTensorTailBytes];
  };
  std::vector<Storage> values;
  std::vector<Tensor> tensors;
  tensors.reserve(application.operands.size());
  for (const OpenOperand& operand : application.operands) {
    Tensor& tensor = tensors.emplace_back(Tensor::Declared(operand));
    tensor.shape = valuation.ShapeOf(operand);
    if (operand.open_elements.empty()) continue;
    values.reserve(application.input_count);
    tensor.data = values.emplace_back().bytes;
    for (size_t i = 0; i < operand.open_elements.size(); ++i) {
      StoreBits(valuation(operand.open_elements[i]), tensor.data, ElementBytes(operand.type), i);
    }
  }
  const std::span<Tensor> all(tensors);
  return application.rule(OpContext(application.type, all.first(application.input_count),
                                    all.subspan(application.input_count)));
}

bool Formulas::Holds(const Calculation& calculation, Valuation& valuation) {
  using enum Size::Arithmetic;
  const int64_t a = valuation(calculation.a);
  const int64_t b = valuation(calculation.b);
  int64_t result = 0;
  bool fails = false;
  switch (calculation.arithmetic) {
    case kAdd: fails = __builtin_add_overflow(a, b, &result); break;
    case kSubtract: fails = __builtin_sub_overflow(a, b, &result); break;
    case kMultiply: fails = __builtin_mul_overflow(a, b, &result); break;
    case kDivide:
    case kRemainder:
      fails = b == 0 || a == INT64_MIN;
      if (!fails) result = calculation.arithmetic == kDivide ? a / b : a % b;
      break;
    case kEqual: result = a == b ? 1 : 0; break;
    case kLess: result = a < b ? 1 : 0; break;
  }
  return !fails && calculation.result.Accept(result, valuation);
}

bool Formulas::Holds(const Application* application, Valuation& valuation) {
  const Result<Findings<int64_t>> found = Run(*application, valuation);
  const auto accept = [&](const Expectation& expected, int64_t value) {
    return expected.Accept(value, valuation);
  };
  const Findings<Expectation>& results = application->results;
  return found.ok() && found->fixed == results.fixed &&
         std::ranges::equal(results.sizes, found->sizes, accept) &&
         std::ranges::equal(results.offsets, found->offsets, accept);
}

Formulas::Signature Formulas::sample_signature() const {
  Signature signature;
  for (const Expectation& expected : signature_) signature.push_back(expected.size.sample());
  return signature;
}

void Formulas::ReadSignature(std::span<const Tensor> inputs, Signature& signature) const {
  signature.clear();
  signature.reserve(signature_.size());
  for (const Tensor& input : inputs) {
    signature.push_back(input.omitted ? kOmittedRank : static_cast<int64_t>(input.rank()));
    if (!input.omitted) signature.insert(signature.end(), input.shape.begin(), input.shape.end());
  }
  for (const uint32_t index : taken_) {
    const Tensor& input = inputs[index];
    if (input.data == nullptr || input.elements() > kMaxSmallElements) return signature.clear();
    for (int64_t i = 0; i < input.elements(); ++i) {
      signature.push_back(LoadBits(input.data, ElementBytes(input.type()), i));
    }
  }
}

std::optional<Valuation> Formulas::Bind(const Signature& signature) const {
  Valuation valuation;
  valuation.values_.resize(symbols_.size());
  const auto accept = [&](const Expectation& expected, int64_t value) {
    return expected.Accept(value, valuation);
  };
  if (!std::ranges::equal(signature_, signature, accept)) return std::nullopt;
  for (const Step& step : steps_) {
    if (!std::visit([&](const auto& kind) { return Holds(kind, valuation); }, step)) {
      return std::nullopt;
    }
  }
  return valuation;
}

}  // namespace nnd
