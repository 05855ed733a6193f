// Einsum, as a chain of matrix products.
#include <algorithm>

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {
namespace {

/// An operand of Einsum, with a letter for each axis. The axes of an ellipsis are digits, counted
/// from its end.
struct Term {
  Value value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }

  /// The labels for which `keep` holds.
  template <typename Predicate>
  std::string Only(Predicate keep) const {
    std::string kept;
    std::copy_if(labels.begin(), labels.end(), std::back_inserter(kept), keep);
    return kept;
  }

  /// Requires: `order` is a permutation of the labels.
  Value Ordered(std::string_view order) const {
    std::vector<int64_t> axes;
    for (const char label : order) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return Transpose(value, axes);
  }

  /// Takes the diagonal of repeated labels, and sums over those not in `needed`.
  void Simplify(std::string_view needed) {
    for (auto axis = std::ssize(labels); axis-- > 0;) {
      const auto first = static_cast<int64_t>(labels.find(labels[axis]));
      if (first == axis && needed.find(labels[axis]) != std::string::npos) continue;
      if (first != axis) {
        const auto ramp = [&](int64_t along) {
          return Unsqueeze(Iota(Dim(value, along)), AxisRange(1, std::ssize(labels) - along));
        };
        value = Select(Binary(kEqual, ramp(first), ramp(axis)), value, NumberLike(value, 0));
      }
      value = Reduce(kReduceSum, value, {axis}, false);
      labels.erase(axis, 1);
    }
  }
};

std::string ExpandEllipsis(std::string_view text, int64_t rank) {
  std::string labels(text);
  const size_t at = labels.find("...");
  if (at == std::string::npos) return labels;
  labels.erase(at, 3);
  for (char digit = '0'; std::ssize(labels) < rank; ++digit) labels.insert(at, 1, digit);
  return labels;
}

/// `x`, whose `count` axes from `first` on are repeated where they are 1 and those of `other`,
/// from `other_first` on, are not.
Value Stretched(Value x, int64_t first, Value other, int64_t other_first, int64_t count) {
  bool may_stretch = false;
  for (int64_t i = 0; i < count; ++i) {
    may_stretch |= std::abs(x.dim(first + i)) == 1 && other.dim(other_first + i) != 1;
  }
  if (!may_stretch) return x;
  return BroadcastTo(
      x, Concat({Dims(other, other_first, other_first + count), Dims(x, first + count)}));
}

/// Multiplies two terms, and sums over the labels that they share and that are not `needed`.
Term Contract(const Term& a, const Term& b, const std::string& needed) {
  const auto wanted = [&](char label) { return needed.find(label) != std::string::npos; };
  const std::string batch = a.Only([&](char label) { return b.has(label) && wanted(label); });
  const std::string summed = a.Only([&](char label) { return b.has(label) && !wanted(label); });
  const std::string rows = a.Only([&](char label) { return !b.has(label); });
  const std::string columns = b.Only([&](char label) { return !a.has(label); });
  const int64_t batches = std::ssize(batch);
  const int64_t left_split = batches + std::ssize(rows);
  const int64_t right_split = batches + std::ssize(summed);
  Value left = a.Ordered(batch + rows + summed);
  Value right = b.Ordered(batch + summed + columns);
  left = Stretched(left, left_split, right, batches, std::ssize(summed));
  right = Stretched(right, batches, left, left_split, std::ssize(summed));
  const auto matrices = [&](Value x, int64_t split) {
    return Reshape(
        x, Concat({Dims(x, 0, batches), DimProduct(x, batches, split), DimProduct(x, split)}));
  };
  const Value product = MatMul(matrices(left, left_split), matrices(right, right_split));
  const Value shape = Concat(
      {Dims(product, 0, batches), Dims(left, batches, left_split), Dims(right, right_split)});
  return {Reshape(product, shape), batch + rows + columns};
}

/// The labels of the result. Without an arrow they are the ellipsis, then the letters that occur
/// once, in order.
Result<std::string> ResultLabels(std::string_view equation, const std::string& all) {
  const auto count = [&](char label) { return std::count(all.begin(), all.end(), label); };
  std::string ellipsis;
  std::string single;
  for (char label = '9'; label >= '0'; --label) ellipsis.append(count(label) > 0 ? 1 : 0, label);
  for (char label = 'A'; label <= 'z'; ++label) single.append(count(label) == 1 ? 1 : 0, label);
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) return ellipsis + single;
  std::string labels(equation.substr(arrow + 2));
  if (const size_t at = labels.find("..."); at != std::string::npos)
    labels.replace(at, 3, ellipsis);
  for (size_t at = 0; at < labels.size(); ++at) {
    if (count(labels[at]) == 0 || labels.find(labels[at]) != at) {
      return BadData("the result of '{}' has a new or repeated label", equation);
    }
  }
  return labels;
}

/// Gives operands whose rank is not known until run time an ellipsis as long as there is room for,
/// by axes of size 1 at its start, and takes those out of the result again.
class EllipsisPadding {
 public:
  explicit EllipsisPadding(std::string equation) {
    std::erase_if(equation, [](char letter) { return letter < 'A'; });
    std::ranges::sort(equation);
    const auto letters = std::unique(equation.begin(), equation.end()) - equation.begin();
    // A product may add an axis each for its rows and its columns.
    length_ = std::max<int64_t>(int64_t{kMaxRank} - letters - 2, 0);
  }

  /// `x` with a known rank. `text` is its part of the equation.
  Value Pad(Value x, std::string_view text) {
    const size_t at = text.find("...");
    if (at == std::string::npos) return WithRank(x, std::ssize(text));
    const int64_t letters = std::ssize(text) - 3;
    const Value length = Dim(ShapeOf(x), 0) + static_cast<double>(-letters);
    longest_ = longest_ ? Binary(kMaximum, *longest_, length) : length;
    if (x.rank() >= 0) return x;
    padded_ = true;
    const int64_t room = std::min(length_, int64_t{kMaxRank} - letters);
    const Value ones = BroadcastTo(NumberLike(length, 1), length * -1 + static_cast<double>(room));
    const auto split = static_cast<int64_t>(at);
    return WithRank(Reshape(x, Concat({Dims(x, 0, split), ones, Dims(x, split)})), letters + room);
  }

  Value Unpad(Value result, std::string_view labels) const {
    const auto first = std::ranges::find_if(labels, IsEllipsisLabel) - labels.begin();
    const auto count = std::ranges::count_if(labels, IsEllipsisLabel);
    if (!padded_ || count == 0) return result;
    Emitter& g = result.emitter();
    const Value none = Omitted(g, kTensorInt64);
    const Value start = *longest_ * -1 + static_cast<double>(first + count);
    const Value rest = Slice(ShapeOf(result), start, Int64s(g, {kMaxDim}), none, none);
    return Reshape(result, Concat({Dims(result, 0, first), rest}));
  }

 private:
  static bool IsEllipsisLabel(char label) { return label <= '9'; }

  int64_t length_;
  std::optional<Value> longest_;
  bool padded_ = false;
};

Status LowerEinsum(Node& n) {
  constexpr size_t kMaxTerms = 32;
  const AttributeDef* attribute = n.Find("equation");
  if (attribute == nullptr || attribute->strings.empty()) return BadData("it has no equation");
  if (n.input_count() > kMaxTerms) return Unsupported("of more than {} inputs", kMaxTerms);
  std::string equation(attribute->strings[0]);
  std::erase(equation, ' ');
  std::string rest = equation.substr(0, equation.find("->")) + ',';
  std::vector<Term> terms;
  std::string later;
  EllipsisPadding padding(equation);
  for (size_t comma = 0; (comma = rest.find(',')) != std::string::npos; rest.erase(0, comma + 1)) {
    const std::string_view text = std::string_view(rest).substr(0, comma);
    if (text.size() > kMaxRank + 3) return BadData("'{}' does not fit its inputs", equation);
    const Value input = padding.Pad(Widen(n.In(terms.size())), text);
    NND_TRY(n.g().TakeError());
    terms.push_back({input, ExpandEllipsis(text, input.rank())});
    if (std::ssize(terms.back().labels) != input.rank()) {
      return BadData("'{}' does not fit its inputs", equation);
    }
    later += terms.back().labels;
  }
  NND_ASSIGN(const std::string labels, ResultLabels(equation, later));
  std::optional<Term> result;
  for (Term& term : terms) {
    later.erase(0, term.labels.size());
    term.Simplify(labels + later + (result ? result->labels : ""));
    result = result ? Contract(*result, term, labels + later) : term;
  }
  return n.Return(Cast(padding.Unpad(result->Ordered(labels), labels), n.In(0).type()));
}

constexpr Operator kEinsumOperators[] = {{"Einsum", LowerEinsum, "equation"}};

}  // namespace

std::span<const Operator> EinsumOperators() { return kEinsumOperators; }

}  // namespace nnd::onnx
