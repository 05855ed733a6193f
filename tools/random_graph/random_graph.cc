#include "tools/random_graph/random_graph.h"

#include <algorithm>
#include <set>

#include "core/ops/op_table.h"
#include "core/ops/validate.h"
#include "tools/random_graph/draft.h"

namespace nnd {
namespace {

using enum OperandType;

/// Keep a wide graph to some milliseconds of the reference's time.
constexpr int64_t kMaxWideElements = 1 << 16;
constexpr double kMaxWideCost = 4e6;

using RecipeLists = std::initializer_list<std::span<const Recipe>>;

const Recipe* FindRecipeIn(RecipeLists lists, OpType type) {
  for (const auto recipes : lists) {
    const auto found = std::ranges::find(recipes, type, &Recipe::type);
    if (found != recipes.end()) return &*found;
  }
  return nullptr;
}

const Recipe* FindRecipe(OpType type) {
  return FindRecipeIn(
      {ArithmeticRecipes(), MovementRecipes(), RecurrentRecipes(), ControlFlowRecipes()}, type);
}

std::vector<OpForm> FormsOf(RecipeLists lists) {
  std::vector<OpForm> forms;
  for (const OpSpec& spec : AllOps()) {
    if (FindRecipeIn(lists, spec.type) == nullptr) continue;
    for (const OperandType type : {kTensorFloat32, kTensorFloat16, kTensorQuant8Asymm,
                                   kTensorQuant8AsymmSigned, kTensorInt32, kTensorBool8}) {
      if (spec.types.contains(type)) forms.push_back({spec.type, type});
    }
  }
  return forms;
}

class Generator {
 public:
  Generator(uint64_t seed, const RandomGraphOptions& options)
      : options_(options), random_(seed), draft_(random_, options) {}

  std::optional<GraphCase> Generate() {
    while (draft_.subgraph().operations.size() < options_.operations && AddOperation()) {
    }
    if (draft_.subgraph().operations.empty()) return std::nullopt;
    return draft_.Finish();
  }

 private:
  /// Tries recipes until one is valid, and then offers it.
  bool AddOperation() {
    constexpr int kAttempts = 150;
    // With several forms to choose from, a refusal says less about the next offer.
    int offers = options_.forms.size() == 1 ? 3 : 8;
    for (int attempt = 0; attempt < kAttempts && offers > 0; ++attempt) {
      const OpForm form = options_.forms[random_.Int(0, std::ssize(options_.forms) - 1)];
      const Recipe* recipe = FindRecipe(form.op);
      if (recipe == nullptr) continue;
      Draft trial = draft_;
      trial.plain = offers == 1;
      // Early attempts insist on continuing from an earlier result.
      std::optional<uint32_t> x = EarlierResult(*recipe, form.type);
      if (!x && !results_.empty() && attempt < kAttempts / 3) continue;
      if (!x) x = NewInput(trial, *recipe, form.type);
      recipe->add(trial, form.op, *x);
      if (trial.subgraph().operations.size() == draft_.subgraph().operations.size() ||
          !Complete(trial.nested(), trial.subgraph())) {
        continue;
      }
      --offers;
      if (options_.accepts && !options_.accepts(trial.Finish().graph)) continue;
      draft_ = std::move(trial);
      for (const uint32_t result : draft_.subgraph().operations.back().outputs) {
        results_.push_back(result);
        if (recipe->numerics != Numerics::kExact || inexact_.contains(*x)) inexact_.insert(result);
      }
      return true;
    }
    return false;
  }

  /// The latest that suits, as a rule.
  std::optional<uint32_t> EarlierResult(const Recipe& recipe, OperandType type) {
    if (recipe.domain.low != Domain().low) return std::nullopt;
    for (auto result = results_.rbegin(); result != results_.rend(); ++result) {
      const Operand& operand = draft_.operand(*result);
      const bool needs_exact =
          recipe.numerics == Numerics::kSensitive ||
          (recipe.numerics == Numerics::kSmooth && !kFloatTensors.contains(type));
      if (operand.type == type && operand.shape.rank() >= recipe.min_rank &&
          operand.shape.rank() <= recipe.max_rank && !(needs_exact && inexact_.contains(*result)) &&
          random_.Int(0, 3) != 0) {
        return *result;
      }
    }
    return std::nullopt;
  }

  uint32_t NewInput(Draft& draft, const Recipe& recipe, OperandType type) const {
    Operand input{.type = type, .quantization = draft.QuantizationFor(type)};
    auto rank = static_cast<int32_t>(recipe.max_rank);
    if (!draft.plain)
      rank = std::min(draft.Int(static_cast<int64_t>(recipe.min_rank), rank + 1), rank);
    for (int32_t axis = 0; axis < rank; ++axis) {
      input.shape.Append(axis == 0 && rank == 4 && !draft.Unusual() ? 1 : draft.SmallDim());
    }
    if (draft.wide())
      input.shape[draft.Unusual() ? draft.Int(0, rank - 1) : rank - 1] = options_.wide_dim;
    return draft.RandomInput(input, recipe.domain);
  }

  /// Gives the last operation's outputs their shapes, and says whether it is fit to keep.
  bool Complete(const Graph& nested, Subgraph& subgraph) const {
    const Operation& operation = subgraph.operations.back();
    const auto valid = [&] {
      const Result<FeatureLevel> level = ValidateOperation(nested, subgraph, operation);
      return level.ok() && *level <= options_.max_level;
    };
    if (!ValidateOperation(nested, subgraph, operation).ok()) return false;
    DeclaredOperation declared(subgraph.operands, operation);
    if (!InferShapes(*FindOp(operation.type), declared.context()).ok()) return false;
    const bool wide = options_.wide_dim != 0;
    if (wide && OperationCost(declared.context()) > kMaxWideCost) return false;
    const int64_t most =
        wide ? kMaxWideElements : 8 * options_.max_dim * options_.max_dim * options_.max_dim;
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      const Shape& shape = declared.context().output(i).shape;
      if (shape.elements() == 0 || shape.elements() > most) return false;
      subgraph.operands[operation.outputs[i]].shape = shape;
    }
    return valid();
  }

  const RandomGraphOptions& options_;
  Random random_;
  Draft draft_;
  std::vector<uint32_t> results_;
  std::set<uint32_t> inexact_;
};

}  // namespace

std::vector<OpForm> AllOpForms() { return FormsOf({ArithmeticRecipes(), MovementRecipes()}); }

std::vector<OpForm> SoloOpForms() { return FormsOf({RecurrentRecipes(), ControlFlowRecipes()}); }

std::optional<GraphCase> RandomGraph(uint64_t seed, const RandomGraphOptions& options) {
  if (options.forms.empty()) return std::nullopt;
  return Generator(seed, options).Generate();
}

}  // namespace nnd
