// Matrix products. A product with weights becomes FULLY_CONNECTED, which every driver has.
#include <algorithm>

#include "client_lib/importers/onnx/weights.h"

namespace nnd::onnx {
namespace {

/// `x` [..., depth] times the transpose of `weights` [units, depth], as [rows, units].
Value FullyConnected(Value x, Value weights, std::optional<Value> bias) {
  Emitter& g = x.emitter();
  const int64_t units = weights.dim(0);
  // The operation would take any input whose size is a multiple of the depth.
  if (x.dim(-1) == kUnknownDim) {
    x = Reshape(x, Concat({DimProduct(x, 0, -1), Dim(weights, 1)}));
  } else if (x.dim(-1) != weights.dim(1)) {
    return g.Fail(
        BadData("it multiplies rows of {} elements by columns of {}", x.dim(-1), weights.dim(1)));
  }
  return Emit(kFullyConnected,
              {x, weights, bias ? *bias : Zeros(g, x.type(), units), IntParameter(g, 0)},
              x.Like(Shape{x.rank() == 2 ? x.dim(0) : kUnknownDim, units}));
}

bool IsWeightMatrix(Value x) {
  return IsWeight(x) && x.rank() == 2 && x.elements() > 0 && IsFloat(x.type());
}

Status LowerMatMul(Node& n) {
  const Value a = n.In(0);
  const Value b = n.In(1);
  if (!IsWeightMatrix(b) || a.rank() < 2) return n.Return(MatMul(a, b));
  const Value rows = FullyConnected(a, Rearrange(b, {1, 0}), {});
  if (a.rank() == 2) return n.Return(rows);
  Shape shape = a.shape();
  shape[shape.rank() - 1] = b.dim(1);
  const Value dims = Cast(Concat({Dims(a, 0, -1), Dim(b, 1)}), kTensorInt32);
  const bool sized = Shape::Checked(shape.dims()).ok();
  return n.Return(Emit(kReshape, {rows, dims}, sized ? a.Like(shape) : a.Like(a.rank())));
}

Status LowerGemm(Node& n) {
  const Value a = !n.Flag("transA") || n.In(0).rank() == 1 ? n.In(0)
                  : n.In(0).rank() > 2                     ? MoveAxis(n.In(0), -1, -2)
                                                           : Transpose(n.In(0), {1, 0});
  const Value b = n.In(1);
  const bool transposed = n.Flag("transB");
  const float alpha = n.Float("alpha", 1);
  const float beta = n.Has(2) ? n.Float("beta", 1) : 0;
  const auto scaled = [](Value x, float factor) {
    if (factor == 1 || IsFloat(x.type())) return x * factor;
    return Cast(Cast(x, kTensorFloat32) * factor, x.type());
  };
  std::optional<Value> product;
  if (IsWeightMatrix(b) && (a.rank() == 2 || n.opset() < 29)) {
    const Value weights = transposed ? b : Rearrange(b, {1, 0});
    const int64_t units = weights.dim(0);
    if (alpha == 1 && beta == 1 && n.In(2).elements() == units && n.In(2).dim(-1) == units) {
      return n.Return(FullyConnected(a, weights, Reshape(n.In(2), {units})));
    }
    product = FullyConnected(a, weights, {});
  } else {
    product = MatMul(a, transposed ? Transpose(b, {1, 0}) : b);
  }
  const Value result = scaled(*product, alpha);
  return n.Return(beta == 0 ? result : result + scaled(n.In(2), beta));
}

Status LowerFusedMatMul(Node& n) {
  if (n.Flag("transBatchA") || n.Flag("transBatchB")) return Unsupported("with transposed batches");
  const auto input = [&](size_t index, std::string_view flag) {
    return n.Flag(flag) && n.In(index).rank() != 1 ? MoveAxis(n.In(index), -1, -2) : n.In(index);
  };
  return n.Return(n.Delegate("MatMul", {input(0, "transA"), input(1, "transB")}) *
                  n.Float("alpha", 1));
}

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

/// Multiplies two terms, and sums over the labels that they share and that are not `needed`.
Term Contract(const Term& a, const Term& b, const std::string& needed) {
  const auto wanted = [&](char label) { return needed.find(label) != std::string::npos; };
  const std::string batch = a.Only([&](char label) { return b.has(label) && wanted(label); });
  const std::string summed = a.Only([&](char label) { return b.has(label) && !wanted(label); });
  const std::string rows = a.Only([&](char label) { return !b.has(label); });
  const std::string columns = b.Only([&](char label) { return !a.has(label); });
  const Value left = a.Ordered(batch + rows + summed);
  const Value right = b.Ordered(batch + summed + columns);
  const int64_t batches = std::ssize(batch);
  const auto matrices = [&](Value x, int64_t split) {
    return Reshape(
        x, Concat({Dims(x, 0, batches), DimProduct(x, batches, split), DimProduct(x, split)}));
  };
  const int64_t left_split = batches + std::ssize(rows);
  const int64_t right_split = batches + std::ssize(summed);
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
  for (size_t comma = 0; (comma = rest.find(',')) != std::string::npos; rest.erase(0, comma + 1)) {
    const Value input = Widen(n.In(terms.size()));
    NND_ASSIGN(const int64_t rank, KnownRank(input));
    terms.push_back({input, ExpandEllipsis(std::string_view(rest).substr(0, comma), rank)});
    if (std::ssize(terms.back().labels) != rank)
      return BadData("'{}' does not fit its inputs", equation);
    later += terms.back().labels;
  }
  NND_ASSIGN(const std::string labels, ResultLabels(equation, later));
  std::optional<Term> result;
  for (Term& term : terms) {
    later.erase(0, term.labels.size());
    term.Simplify(labels + later + (result ? result->labels : ""));
    result = result ? Contract(*result, term, labels + later) : term;
  }
  return n.Return(Cast(result->Ordered(labels), n.In(0).type()));
}

constexpr Operator kOperators[] = {
    {"Einsum", LowerEinsum, "equation"},
    {"Gemm", LowerGemm, "alpha beta transA transB broadcast"},
    {"MatMul", LowerMatMul},
    {"com.microsoft.FusedMatMul", LowerFusedMatMul, "alpha transA transB transBatchA transBatchB"},
};

}  // namespace

std::span<const Operator> ProductOperators() { return kOperators; }

}  // namespace nnd::onnx
