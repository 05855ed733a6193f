// If, Loop and Scan. The values that a nested graph reads from outside become further inputs.
#include <algorithm>

#include "client_lib/importers/onnx/scope.h"
#include "client_lib/importers/onnx/sequences.h"

namespace nnd::onnx {
namespace {

/// What holds for a value that is either `a` or `b`.
Declaration Either(Value a, Value b) {
  if (a.rank() < 0 || a.rank() != b.rank()) return a.Like(kNoRank);
  Shape shape = a.shape();
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != b.shape()[axis]) shape[axis] = kUnknownDim;
  }
  return a.Like(shape);
}

std::vector<Value> AdoptAll(Emitter& g, std::vector<Value> values) {
  for (Value& value : values) value = g.Adopt(value);
  return values;
}

bool SequencesMatch(List<Value> a, List<Value> b) {
  return std::ranges::equal(a, b, {}, IsSequence, IsSequence);
}

/// What the file declares of the outputs of a node's `body`, from `first` on.
std::vector<Shape> DeclaredShapes(const Node& n, size_t first) {
  std::vector<Shape> shapes;
  for (const ValueDef& output : std::span(n.Find("body")->graph->outputs).subspan(first)) {
    const Result<Shape> shape = output.dims ? Shape::Checked(*output.dims) : Shape::UnknownRank();
    shapes.push_back(shape.ok() ? *shape : Shape::UnknownRank());
  }
  return shapes;
}

Status LowerIf(Node& n) {
  Emitter& g = n.g();
  Scope& scope = n.scope();
  Emitter then_g(&g);
  Emitter else_g(&g);
  const auto then_outputs = scope.RunNested(n.Find("then_branch"), then_g, {});
  // Both are lowered in any case, so that all that is unsupported is listed.
  NND_ASSIGN(const auto else_outputs, scope.RunNested(n.Find("else_branch"), else_g, {}));
  NND_TRY(then_outputs.status());
  if (then_outputs->size() != else_outputs.size()) {
    return BadData("its branches have {} and {} outputs", then_outputs->size(),
                   else_outputs.size());
  }
  if (!SequencesMatch(*then_outputs, else_outputs)) {
    return BadData("one branch gives a sequence where the other gives a tensor");
  }
  const std::vector<Value> then_results = PackSequences(*then_outputs);
  const std::vector<Value> else_results = PackSequences(else_outputs);
  std::vector<Declaration> outputs;
  for (size_t i = 0; i < else_results.size(); ++i) {
    outputs.push_back(Either(then_results[i], else_results[i]));
  }
  AdoptAll(then_g, else_g.captures());
  const std::vector<Value> captures = then_g.captures();
  std::vector<Value> inputs{n.In(0),
                            scope.Refer(then_g.Finish(AdoptAll(then_g, captures), then_results)),
                            scope.Refer(else_g.Finish(AdoptAll(else_g, captures), else_results))};
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  return n.ReturnAll(UnpackSequences(g.Emit(kIf, inputs, outputs), else_outputs));
}

/// Builds a WHILE. Its state is the count of iterations, whether to go on, the carried values, and
/// for each value that is collected its flattened elements so far and its shape.
class LoopBuilder {
 public:
  /// `proceed` has one element. A carried value keeps its rank, and its shape unless it `may_grow`.
  LoopBuilder(Node& n, Value proceed, List<Value> carried, bool may_grow)
      : n_(n), body_(&n.g()), carried_(carried.size()) {
    AddState(Number(n.g(), kTensorInt64, 0), {kTensorInt64, 0});
    AddState(Reshape(proceed, {}), {kTensorBool8, 0});
    for (const Value value : carried) {
      AddState(value, may_grow ? value.Like(value.rank()) : value.Like());
    }
  }

  Emitter& body() { return body_; }
  /// Within the body: the iteration, whether to go on, and the carried values.
  const std::vector<Value>& state() const { return state_; }

  /// `results` are the next carried values, then those to collect. Returns the last of the former,
  /// then the latter stacked along a new first axis. `hints` has a shape for each of the latter.
  Result<std::vector<Value>> Finish(std::optional<Value> limit, Value proceed, List<Value> results,
                                    List<Shape> hints) {
    const std::span<const Value> collected = results.subspan(carried_);
    if (std::ranges::any_of(collected, IsSequence)) return BadData("it collects a sequence");
    const std::vector<Shape> first_shapes = body_.ShapesGiven(state_, initial_, collected);
    std::vector<Value> next{state_[0] + 1, Reshape(proceed, {})};
    next.insert(next.end(), results.begin(), results.begin() + carried_);
    for (size_t i = 0; i < collected.size(); ++i) {
      const Shape& found = first_shapes[i];
      Collect(collected[i], found.CompatibleWith(hints[i]) ? found.FilledFrom(hints[i]) : found,
              next);
    }
    std::vector<Declaration> declared;
    for (const Value value : state_) declared.push_back(value.Like());
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i].type() != declared[i].type) return BadData("its body changes a value's type");
      if (!next[i].shape().CompatibleWith(declared[i].shape)) {
        return Unsupported("with a body that changes a value's rank");
      }
    }
    const std::vector<Value> last = Emit(limit, next, declared);
    std::vector<Value> outputs(last.begin() + 2, last.begin() + 2 + carried_);
    for (size_t at = 2 + carried_; at < last.size(); at += 2) {
      outputs.push_back(Reshape(last[at], Concat({Reshape(last[0], {1}), last[at + 1]})));
    }
    return outputs;
  }

 private:
  Value AddState(Value initial, const Declaration& declaration) {
    initial_.push_back(initial);
    return state_.emplace_back(body_.Add(declaration, Lifetime::kInput));
  }

  /// `expected` is the value's shape if there is no iteration, with 0 for what is not known.
  void Collect(Value value, const Shape& expected, std::vector<Value>& next) {
    Emitter& g = n_.g();
    std::vector<int64_t> dims;
    for (const int64_t dim : expected) dims.push_back(std::max<int64_t>(dim, 0));
    const Value elements = AddState(Zeros(g, value.type(), 0), value.Like(1));
    AddState(Int64s(g, dims), {kTensorInt64, Shape{std::max(value.rank(), kUnknownDim)}});
    next.insert(next.end(), {Concat({elements, Reshape(value, {-1})}), ShapeOf(value)});
  }

  std::vector<Value> Emit(std::optional<Value> limit, List<Value> next,
                          List<Declaration> declared) {
    Emitter condition(&n_.g());
    std::vector<Value> seen;
    for (const Declaration& state : declared)
      seen.push_back(condition.Add(state, Lifetime::kInput));
    Value proceed = seen[1];
    if (limit)
      proceed = Binary(kLogicalAnd, proceed, Binary(kLess, seen[0], condition.Adopt(*limit)));
    AdoptAll(body_, condition.captures());
    for (const Value capture : body_.captures()) {
      initial_.push_back(capture);
      seen.push_back(condition.Adopt(capture));
      state_.push_back(body_.Adopt(capture));
    }
    std::vector<Value> inputs{n_.scope().Refer(condition.Finish(seen, {Reshape(proceed, {1})})),
                              n_.scope().Refer(body_.Finish(state_, next))};
    inputs.insert(inputs.end(), initial_.begin(), initial_.end());
    return n_.g().Emit(kWhile, inputs, declared);
  }

  Node& n_;
  Emitter body_;
  size_t carried_;
  std::vector<Value> initial_;
  std::vector<Value> state_;
};

std::vector<Value> InputRange(const Node& n, size_t first, size_t last) {
  std::vector<Value> inputs;
  for (size_t index = first; index < last; ++index) inputs.push_back(n.In(index));
  return inputs;
}

/// The `results` of a body, from `first` on, start with the next of the `carried` values.
Status ExpectCarried(List<Value> results, size_t first, List<Value> carried) {
  if (results.size() < first + carried.size()) {
    return BadData("its body gives {} values, expected at least {}", results.size(),
                   first + carried.size());
  }
  if (SequencesMatch(results.subspan(first, carried.size()), carried)) return {};
  return BadData("its body changes a value's type");
}

Status LowerLoop(Node& n) {
  const Value proceed = n.Has(1) ? n.In(1) : Number(n.g(), kTensorBool8, 1);
  const std::vector<Value> carried = InputRange(n, 2, n.input_count());
  LoopBuilder loop(n, proceed, PackSequences(carried), true);
  std::vector<Value> inputs = UnpackSequences(std::span(loop.state()).subspan(2), carried);
  inputs.insert(inputs.begin(), loop.state().begin(), loop.state().begin() + 2);
  NND_ASSIGN(const auto results, n.scope().RunNested(n.Find("body"), loop.body(), inputs));
  NND_TRY(ExpectCarried(results, 1, carried));
  const std::span<const Value> values = std::span(results).subspan(1);
  std::vector<Value> next = PackSequences(values.first(carried.size()));
  next.insert(next.end(), values.begin() + std::ssize(carried), values.end());
  NND_ASSIGN(const auto outputs,
             loop.Finish(n.Has(0) ? n.In(0) : std::optional<Value>(), results[0], next,
                         DeclaredShapes(n, 1 + carried.size())));
  return n.ReturnAll(UnpackSequences(outputs, carried));
}

Status LowerScan(Node& n) {
  if (n.opset() < 9) return Unsupported("of opset 8");
  const int64_t scanned = n.RequiredInt("num_scan_inputs");
  if (scanned < 1 || scanned > static_cast<int64_t>(n.input_count())) {
    return BadData("it scans {} of {} inputs", scanned, n.input_count());
  }
  if (std::ranges::any_of(InputRange(n, 0, n.input_count()), IsSequence)) {
    return BadData("one of its inputs is a sequence");
  }
  const size_t carried = n.input_count() - scanned;
  const auto entry = [&](std::string_view attribute, size_t index) -> int64_t {
    const AttributeDef* list = n.Find(attribute);
    if (list == nullptr || index >= list->ints.size()) return 0;
    return std::clamp(list->ints[index], -kMaxDim, kMaxDim);
  };
  LoopBuilder loop(n, Number(n.g(), kTensorBool8, 1), InputRange(n, 0, carried), false);
  std::vector<Value> inputs(loop.state().begin() + 2, loop.state().end());
  for (size_t i = 0; i < static_cast<size_t>(scanned); ++i) {
    const int64_t axis = entry("scan_input_axes", i);
    const Value x = n.In(carried + i);
    const Value ordered = entry("scan_input_directions", i) != 0 ? Reverse(x, axis) : x;
    inputs.push_back(Take(loop.body().Adopt(ordered), axis, loop.state()[0]));
  }
  NND_ASSIGN(const auto results, n.scope().RunNested(n.Find("body"), loop.body(), inputs));
  NND_TRY(ExpectCarried(results, 0, InputRange(n, 0, carried)));
  const Value length = Dim(n.In(carried), entry("scan_input_axes", 0));
  NND_ASSIGN(std::vector<Value> outputs,
             loop.Finish(length, loop.state()[1], results, DeclaredShapes(n, carried)));
  for (size_t i = 0; carried + i < outputs.size(); ++i) {
    Value& y = outputs[carried + i];
    if (entry("scan_output_directions", i) != 0) y = Reverse(y, 0);
    y = MoveAxis(y, 0, entry("scan_output_axes", i));
  }
  return n.ReturnAll(outputs);
}

constexpr Operator kControlFlowOperators[] = {
    {"If", LowerIf, "then_branch else_branch"},
    {"Loop", LowerLoop, "body"},
    {"Scan", LowerScan,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
};

}  // namespace

std::span<const Operator> ControlFlowOperators() { return kControlFlowOperators; }

}  // namespace nnd::onnx
