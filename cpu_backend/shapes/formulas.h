// How every open size of one outline follows from the inputs, and what the outline assumed of them.
//
// A formula is plain arithmetic, or a rule of core/ops applied to one operation. Equal ones are
// kept once, so thirty like layers cost what one does.
//
// A rule gives plain numbers. One that stays when the operation's open sizes are doubled is guessed
// to be a constant. Any other is guessed to be an earlier symbol with the same value, or else gets
// a new symbol. Every guess is an assumption too: a wrong one costs another outline, never a wrong
// result.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "core/ops/op_context.h"
#include "cpu_backend/shapes/open_graph.h"

namespace nnd {

/// The value of each symbol, for one set of inputs.
class Valuation {
 public:
  int64_t operator()(Size size) const {
    return size.open() ? values_[size.symbol()->index] : size.sample();
  }
  Shape ShapeOf(const OpenOperand& operand) const;
  /// With the shape and the value that it has here.
  Operand operator()(const OpenOperand& operand) const;

 private:
  friend class Formulas;
  std::vector<int64_t> values_;
};

/// What a rule finds.
template <typename Number>
struct Findings {
  /// Assumed not to change.
  std::vector<int64_t> fixed;
  std::vector<Number> sizes;
  /// Positions and margins. Nothing is guessed of these, since they are often 0 or 1 by chance.
  std::vector<Number> offsets;
};
/// It is not shown the values of weights, which are constants that are neither small nor indices.
using Rule = Result<Findings<int64_t>> (*)(const OpContext&);

/// One thread adds to it while a graph is compiled. After that, its const methods are thread-safe.
class Formulas {
 public:
  /// All that Bind looks at: the shapes of the inputs, and the values that were taken.
  using Signature = std::vector<int64_t>;

  /// Unless `generalizes`, it makes no symbols, and so fits only the sample.
  explicit Formulas(bool generalizes) : generalizes_(generalizes) {}
  Formulas(const Formulas&) = delete;
  Formulas& operator=(const Formulas&) = delete;

  /// Describes the next input. Dimensions above 1 that `declared` leaves unknown become open.
  OpenOperand AddInput(const Operand& declared, const Tensor& sample);
  /// Gives input `index` its value, from a private copy. Requires: it is small.
  void TakeValue(uint32_t index, const Bytes& sample, OpenOperand& input);

  /// `operands` are the inputs of the operation, then its outputs.
  Result<Findings<Size>> Apply(Rule rule, OpType type, std::span<const OpenOperand* const> operands,
                               size_t input_count);
  /// Requires: `holds` for the sample.
  void Assume(std::function<bool(const Valuation&)> holds);

  bool has_symbols() const { return !symbols_.empty(); }
  const Valuation& sample() const { return sample_; }
  Signature sample_signature() const;

  /// Reads each value once, so a client may change it meanwhile.
  void ReadSignature(std::span<const Tensor> inputs, Signature& signature) const;
  /// Nothing, if an assumption fails or an operation is invalid for these inputs.
  std::optional<Valuation> Bind(const Signature& signature) const;

 private:
  friend class Size;

  /// Where a number goes: it sets a new symbol, or has to equal `size`.
  struct Expectation {
    Size size;
    bool sets = false;

    bool Accept(int64_t value, Valuation& valuation) const;
  };
  struct Calculation {
    Size::Arithmetic arithmetic{};
    Size a;
    Size b;
    Expectation result;
  };
  struct Application {
    Rule rule = nullptr;
    OpType type{};
    std::vector<OpenOperand> operands;
    size_t input_count = 0;
    Findings<Expectation> results;
  };
  using Test = std::function<bool(const Valuation&)>;
  using Step = std::variant<Calculation, const Application*, Test>;

  Size Add(Size::Arithmetic arithmetic, Size a, Size b, int64_t result);
  Expectation NewSymbol(int64_t sample);
  Expectation Guess(int64_t sample);
  /// The `count` sizes that it finds once its open ones are doubled, if it is still valid.
  std::optional<std::vector<int64_t>> Probe(const Application& application, size_t count) const;
  static Result<Findings<int64_t>> Run(const Application& application, const Valuation& valuation);
  static bool Holds(const Calculation& calculation, Valuation& valuation);
  static bool Holds(const Application* application, Valuation& valuation);
  static bool Holds(const Test& test, Valuation& valuation) { return test(valuation); }

  const bool generalizes_;
  std::deque<Symbol> symbols_;
  Valuation sample_;
  std::vector<Expectation> signature_;
  std::vector<uint32_t> taken_;  // The inputs whose values end the signature.
  std::vector<Step> steps_;
  std::unordered_map<int64_t, Size> by_sample_;
  std::map<std::array<int64_t, 5>, Size> calculations_;
  std::unordered_map<std::string, Application> applications_;
};

}  // namespace nnd
