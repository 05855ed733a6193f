#pragma once

#include <functional>
#include <vector>

#include "cpu_backend/tuned/options.h"
#include "cpu_backend/tuned/weights/recipe.h"

namespace nnd::tuned {

/// A constant and the steps that are still to be done to it. Passes add steps, and only a kernel
/// that finds no packed weights for the recipe has them done. Copies are cheap.
class DerivedConstant {
 public:
  using Step = std::function<Result<Bytes>(const Bytes&, const Target&)>;

  DerivedConstant() = default;
  explicit DerivedConstant(const Bytes& source)
      : state_(std::make_shared<const State>(State{source, Recipe({&source, 1})})) {}

  /// These require that it has a source.
  const Bytes& source() const { return state_->source; }
  const Recipe& recipe() const { return state_->recipe; }
  /// Whether `source()` is the value.
  bool computed() const { return state_->steps.empty(); }

  /// `name` and `parameters` describe `step`, as for Recipe::Then.
  Status Add(Step step, const Target& target, std::string_view name, const auto&... parameters) {
    // Each step copies the others, so a graph could otherwise make passes take quadratic time.
    constexpr size_t kMaxSteps = 16;
    if (state_->steps.size() == kMaxSteps) {
      NND_ASSIGN(const Bytes value, Compute(target));
      *this = DerivedConstant(value);
    }
    State next{source(), Recipe(recipe()).Then(name, parameters...), state_->steps};
    next.steps.push_back(std::move(step));
    state_ = std::make_shared<const State>(std::move(next));
    return {};
  }

  /// Does all the steps, anew at each call.
  Result<Bytes> Compute(const Target& target) const {
    Bytes value = source();
    for (const Step& step : state_->steps) {
      NND_ASSIGN(value, step(value, target));
    }
    return value;
  }

 private:
  struct State {
    Bytes source;
    Recipe recipe;
    std::vector<Step> steps;
  };

  std::shared_ptr<const State> state_;
};

}  // namespace nnd::tuned
