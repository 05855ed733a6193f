// Exporters spell an activation function in many ways, so this follows the algebra instead.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// Lowest power first.
using Cubic = std::array<double, 4>;

Cubic Combined(const Cubic& a, double a_scale, const Cubic& b = {}, double b_scale = 1) {
  Cubic sum{};
  for (size_t i = 0; i < sum.size(); ++i) sum[i] = a[i] * a_scale + b[i] * b_scale;
  return sum;
}

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

/// Up to the rounding of a few float32 constants.
bool Agree(const Cubic& found, const Cubic& wanted) {
  return std::ranges::equal(
      found, wanted, [](double a, double b) { return std::abs(a - b) <= 4e-7 * std::abs(b); });
}

/// `plain(x) + factor(x) * gate(inner(x))`, of each element x of a tensor.
struct GatedCubic {
  enum class Gate : uint8_t { kNone, kLogistic, kErf, kUnitClamp };

  std::optional<TensorId> x;  ///< None for a constant.
  Cubic plain{};
  Cubic factor{};
  Gate gate = Gate::kNone;
  Cubic inner{};

  bool gated() const { return gate != Gate::kNone; }
  GatedCubic Scaled(double scale, double offset = 0) const {
    return {x, Combined(plain, scale, {offset}), Combined(factor, scale), gate, inner};
  }
};
using MaybeGated = std::optional<GatedCubic>;

MaybeGated Clamped(const GatedCubic& a, double min, double max) {
  if (std::isinf(min) && std::isinf(max)) return a;
  const double range = max - min;
  if (a.gated() || !std::isnormal(range)) return std::nullopt;
  return {{a.x,
           {min},
           {range},
           GatedCubic::Gate::kUnitClamp,
           Combined(a.plain, 1 / range, {-min / range})}};
}

MaybeGated SumOrProduct(Function function, GatedCubic a, GatedCubic b) {
  if (b.gated()) std::swap(a, b);
  if (b.gated() || (a.x && b.x && a.x != b.x)) return std::nullopt;
  if (!a.x) a.x = b.x;
  if (function == Function::kAdd)
    return {{a.x, Combined(a.plain, 1, b.plain), a.factor, a.gate, a.inner}};
  const std::optional<Cubic> plain = Times(a.plain, b.plain);
  const std::optional<Cubic> factor = Times(a.factor, b.plain);
  if (!plain || !factor) return std::nullopt;
  return {{a.x, *plain, *factor, a.gate, a.inner}};
}

/// Of a term, less its clamp.
MaybeGated Applied(const Term& term, const GatedCubic& a, const GatedCubic& b) {
  using enum GatedCubic::Gate;
  switch (term.function) {
    case Function::kAffine: return a.Scaled(term.params.scale, term.params.offset);
    case Function::kAdd:
    case Function::kMultiply: return SumOrProduct(term.function, a, b);
    case Function::kDivide: return b.x || b.gated() ? MaybeGated() : a.Scaled(1 / b.plain[0]);
    default: break;
  }
  if (a.gated()) return std::nullopt;
  switch (term.function) {
    case Function::kLogistic: return {{a.x, {}, {1}, kLogistic, a.plain}};
    case Function::kTanh: return {{a.x, {-1}, {2}, kLogistic, Combined(a.plain, 2)}};
    case Function::kErf: return {{a.x, {}, {1}, kErf, a.plain}};
    default: return std::nullopt;
  }
}

/// The one function that `f` is, if any.
std::optional<Term> Recognize(const GatedCubic& f) {
  using enum GatedCubic::Gate;
  if (f.gate == kErf && Agree(f.plain, {0, 0.5}) && Agree(f.factor, {0, 0.5}) &&
      Agree(f.inner, {0, 1 / std::numbers::sqrt2})) {
    return Term{.function = Function::kErfGelu};
  }
  if (!Agree(f.plain, {}) || !Agree(f.factor, {0, 1})) return std::nullopt;
  if (f.gate == kUnitClamp && Agree(f.inner, {0.5, 1.0 / 6}))
    return Term{.function = Function::kHardSwish};
  if (f.gate != kLogistic) return std::nullopt;
  const double slope = std::sqrt(8 / std::numbers::pi);
  if (Agree(f.inner, {0, slope, 0, slope * 0.044715})) return Term{.function = Function::kTanhGelu};
  const auto beta = static_cast<float>(f.inner[1]);
  if (!std::isnormal(beta) || !Agree(f.inner, {0, beta})) return std::nullopt;
  return Term{.function = Function::kSwish, .params = {.scale = beta}};
}

class ActivationFinder {
 public:
  void Visit(const Rewriter& rewriter, Node& node) {
    const Chain* const chain = node.as<Chain>();
    if (chain == nullptr || chain->columns != 0 || node.outputs.size() != 1) return;
    std::vector<GatedCubic> values;
    for (const Term& term : chain->terms) {
      MaybeGated value;
      if (term.load) {
        value = Load(rewriter.network(), node.inputs[term.load->input], chain->loads_whole(term));
      } else if (value = Applied(term, values[term.arguments[0]], values[term.arguments.back()]);
                 value) {
        value = Clamped(*value, term.params.min, term.params.max);
      }
      if (!value) return;
      values.push_back(*value);
    }
    const GatedCubic& result = values[chain->results[0]];
    if (!result.x) return;
    const std::optional<Term> found = Recognize(result);
    // A hard swish is exact, so only the results of a convolution can spare their last bit.
    if (!found || (found->is(Function::kHardSwish) && !rewriter.producer<Convolution>(*result.x))) {
      known_[node.outputs[0]] = result;
      return;
    }
    Chain single{.elements = chain->elements};
    single.results = {single.Apply(found->function, {single.Load(0)}, found->params)};
    single.terms[0].load->period = single.elements;
    node.inputs = {*result.x};
    node.detail = std::move(single);
  }

 private:
  MaybeGated Load(const Network& network, TensorId tensor, bool whole) const {
    if (!IsFloat32(network[tensor])) return std::nullopt;
    if (const std::optional<float> value = network.FloatValue(tensor)) return {{.plain = {*value}}};
    if (!whole) return std::nullopt;
    const auto found = known_.find(tensor);
    return found != known_.end() ? found->second : GatedCubic{tensor, {0, 1}};
  }

  std::unordered_map<TensorId, GatedCubic> known_;
};

}  // namespace

Status FindActivations(Network& network, const Target& target) {
  ActivationFinder finder;
  return Rewriter::Run(network, target, [&](Rewriter& rewriter, Node& node) {
    finder.Visit(rewriter, node);
    return false;
  });
}

}  // namespace nnd::tuned
