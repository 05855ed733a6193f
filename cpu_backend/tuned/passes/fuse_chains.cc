#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// Keeps the tiles of a chain within the first-level cache, and the pass linear.
constexpr size_t kMaxTerms = 96;
/// A tile is at least a row, so longer rows would take the values of a chain out of that cache.
constexpr int64_t kMaxColumns = 4096;

/// Makes `first`, whose outputs `second` reads, part of `second`, if they cover the same rows.
bool Join(const Node& first, Node& second) {
  const size_t terms = first.as<Chain>()->terms.size() + second.as<Chain>()->terms.size();
  if (terms > kMaxTerms) return false;
  Chain a = *first.as<Chain>();
  Chain b = *second.as<Chain>();
  a.terms.reserve(terms);
  // A chain with no rows of its own may have one element for each row of the other.
  for (const auto& [small, large] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    if (small->columns != 0 || small->elements >= large->elements) continue;
    const Size columns = large->elements / small->elements;
    if (large->elements % small->elements != 0) return false;
    for (Term& term : small->terms) term.per_row = true;
    small->elements = large->elements;
    small->columns = columns;
  }
  if (a.elements != b.elements ||
      (a.columns != b.columns &&
       (std::min(a.columns, b.columns) != 0 || std::max(a.columns, b.columns) > kMaxColumns))) {
    return false;
  }
  a.columns = b.columns = std::max(a.columns, b.columns);

  std::vector<int> places;
  for (Term term : b.terms) {
    const auto output = term.load
                            ? std::ranges::find(first.outputs, second.inputs[term.load->input])
                            : first.outputs.end();
    if (output == first.outputs.end()) {
      if (term.load) term.load->input += first.inputs.size();
      for (int& argument : term.arguments) argument = places[argument];
      places.push_back(static_cast<int>(a.terms.size()));
      a.terms.push_back(std::move(term));
      continue;
    }
    const int source = a.results[output - first.outputs.begin()];
    const bool per_row = a.terms[source].per_row;
    if (b.loads_whole(term) && per_row == term.per_row) {
      places.push_back(source);
    } else if (per_row && !term.per_row &&
               (term.load->repeat == a.columns || term.load->period == 1) &&
               term.load->period * a.columns == a.elements &&
               ResultBytes(a.terms[source].function) == 4) {
      places.push_back(a.Apply(Function::kRepeat, {source}));
    } else {
      return false;
    }
  }
  for (const int result : b.results) a.results.push_back(places[result]);
  second.inputs.insert(second.inputs.begin(), first.inputs.begin(), first.inputs.end());
  second.outputs.insert(second.outputs.begin(), first.outputs.begin(), first.outputs.end());
  second.origin = first.origin;
  second.type = first.type;
  second.detail = std::move(a);
  return true;
}

/// Leaves the node only the inputs that it loads, once each.
void RemoveUnusedInputs(Node& node) {
  std::vector<TensorId> used;
  for (Term& term : node.as<Chain>()->terms) {
    if (!term.load) continue;
    const TensorId input = node.inputs[term.load->input];
    term.load->input = static_cast<uint32_t>(std::ranges::find(used, input) - used.begin());
    if (term.load->input == used.size()) used.push_back(input);
  }
  node.inputs = std::move(used);
}

/// Whether the results of `term` are only near the true ones.
bool Approximates(const Term& term) {
  using enum Function;
  if (term.is(kPower)) return std::abs(term.params.scale) != 0.5F;
  return (term.function >= kExp && term.function <= kTanhGelu) || term.is(kSoftmax);
}

/// Which terms are rounded to whole numbers or compared, with nothing approximate on the way. Their
/// last bit decides a tie, so each operation must round as it does alone.
std::vector<bool> FindDecisive(const Chain& chain) {
  using enum Function;
  constexpr Function kSteps[] = {kFloor,    kCeil, kRound,     kEqual,
                                 kNotEqual, kLess, kLessEqual, kQuantizeEven};
  std::vector<bool> decisive(chain.terms.size());
  for (size_t index = chain.terms.size(); index-- > 0;) {
    const Term& term = chain.terms[index];
    if (Approximates(term)) continue;
    if (!decisive[index] && std::ranges::count(kSteps, term.function) == 0) continue;
    for (const int argument : term.arguments) decisive[argument] = true;
  }
  return decisive;
}

/// Merges term `index` with an argument that nothing else uses, where one kernel does both.
void MergeWithArgument(Chain& chain, std::span<const int> uses, const std::vector<bool>& decisive,
                       size_t index) {
  using enum Function;
  Term& term = chain.terms[index];
  for (size_t side = 0; side < term.arguments.size(); ++side) {
    const Term& inner = chain.terms[term.arguments[side]];
    if (inner.load || uses[term.arguments[side]] != 1) continue;
    if (term.is_clamp() && inner.function <= kAffine) {
      const Range<float> clamp{term.params.min, term.params.max};
      term = inner;
      term.params.min = clamp.Clamp(inner.params.min);
      term.params.max = clamp.Clamp(inner.params.max);
      return;
    }
    if (inner.clamps() || decisive[index]) continue;
    if (term.is(kAffine) && term.params.scale == 1 && inner.is(kAffine) &&
        inner.params.offset == 0) {
      term.params.scale = inner.params.scale;
      term.arguments = inner.arguments;
      return;
    }
    if (term.is(kAdd) && inner.is(kMultiply)) {
      term.function = kMultiplyAdd;
      term.arguments = {inner.arguments[0], inner.arguments[1], term.arguments[1 - side]};
      return;
    }
  }
}

/// Which terms reach the results only through functions that are approximations anyway. Other
/// values may be exact, and be floored or compared later.
std::vector<bool> FindApproximate(const Chain& chain) {
  using enum Function;
  std::vector<bool> approximate(chain.terms.size(), true);
  for (const int result : chain.results) approximate[result] = false;
  for (size_t index = chain.terms.size(); index-- > 0;) {
    const Term& term = chain.terms[index];
    if (Approximates(term)) continue;
    if (approximate[index] && term.function <= kAffine) continue;
    for (const int argument : term.arguments) approximate[argument] = false;
  }
  return approximate;
}

/// Multiplies instead of dividing, where the quotient was not exact to begin with.
void AvoidDivisions(const Network& network, Node& node, std::span<const int> uses,
                    const std::vector<bool>& decisive) {
  using enum Function;
  Chain& chain = *node.as<Chain>();
  const std::vector<bool> approximate = FindApproximate(chain);
  for (size_t index = 0; index < chain.terms.size(); ++index) {
    Term& term = chain.terms[index];
    if (!term.is(kDivide) || decisive[index]) continue;
    const Term& divisor = chain.terms[term.arguments[1]];
    if (divisor.load) {
      const std::optional<float> value = network.FloatValue(node.inputs[divisor.load->input]);
      if (!approximate[index] || !value || !std::isnormal(*value) || !std::isnormal(1 / *value))
        continue;
      term.function = kAffine;
      term.arguments.pop_back();
      term.params.scale = 1 / *value;
    } else if (divisor.is(kRepeat) && chain.terms[divisor.arguments[0]].is(kSqrt) &&
               uses[term.arguments[1]] == 1 && uses[divisor.arguments[0]] == 1) {
      chain.terms[divisor.arguments[0]].function = kRsqrt;
      term.function = kMultiply;
    }
  }
}

/// Drops the outputs that nothing reads any more, and merges terms.
void Simplify(const Rewriter& rewriter, Node& node) {
  Chain& chain = *node.as<Chain>();
  for (size_t index = node.outputs.size(); index-- > 0;) {
    if (rewriter.readers(node.outputs[index]) > 0) continue;
    node.outputs.erase(node.outputs.begin() + index);
    chain.results.erase(chain.results.begin() + index);
  }
  std::vector<int> uses(chain.terms.size());
  for (const int result : chain.results) ++uses[result];
  for (const Term& term : chain.terms) {
    for (const int argument : term.arguments) ++uses[argument];
  }
  const std::vector<bool> decisive = FindDecisive(chain);
  AvoidDivisions(rewriter.network(), node, uses, decisive);
  for (size_t index = 0; index < chain.terms.size(); ++index) {
    MergeWithArgument(chain, uses, decisive, index);
  }
  chain.RemoveUnusedTerms();
  RemoveUnusedInputs(node);
}

/// A chain can move down to a reader as long as no other node has read any of its outputs.
class Fuser {
 public:
  explicit Fuser(const Network& network) : read_(network.tensors.size()) {}

  void Visit(const Rewriter& rewriter, Node& node) {
    if (node.as<Chain>() != nullptr) {
      for (const TensorId input : std::vector(node.inputs)) {
        Node* const producer = rewriter.producer<Chain>(input);
        if (producer == nullptr || !CanMove(*producer) || !Join(*producer, node)) continue;
        *producer = {.detail = Chain()};
        RemoveUnusedInputs(node);
      }
    }
    for (const TensorId input : node.inputs) read_[input] = true;
  }

 private:
  bool CanMove(const Node& chain) const {
    return !chain.outputs.empty() &&
           std::ranges::none_of(chain.outputs, [&](TensorId output) { return read_[output]; });
  }

  std::vector<bool> read_;
};

}  // namespace

Status FuseChains(Network& network, const Target& target) {
  Fuser fuser(network);
  NND_TRY(Rewriter::Run(network, target, [&](Rewriter& rewriter, Node& node) {
    fuser.Visit(rewriter, node);
    return false;
  }));
  return Rewriter::Run(network, target, [](Rewriter& rewriter, Node& node) {
    if (node.as<Chain>() == nullptr) return false;
    Simplify(rewriter, node);
    return false;
  });
}

}  // namespace nnd::tuned
