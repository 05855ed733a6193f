#pragma once

#include <functional>
#include <vector>

#include "cpu_backend/tuned/options.h"
#include "cpu_backend/tuned/weights/recipe.h"

namespace nnd::tuned {

/// A constant and the steps that are still to be done to it. Passes add steps, and only a kernel
/// that finds no packed weights for the recipe has them done.
class DerivedConstant {
 public:
  using Step = std::function<Result<Bytes>(const Bytes&, const Target&)>;

  DerivedConstant() = default;
  explicit DerivedConstant(Bytes source) : source_(std::move(source)), recipe_({&source_, 1}) {}

  const Bytes& source() const { return source_; }
  const Recipe& recipe() const { return recipe_; }
  /// Whether `source()` is the value.
  bool computed() const { return steps_.empty(); }

  /// `name` and `parameters` describe `step`, as for Recipe::Then.
  Status Add(Step step, const Target& target, std::string_view name, const auto&... parameters) {
    // Passes copy this at each step, so a graph could otherwise make them take quadratic time.
    constexpr size_t kMaxSteps = 16;
    if (steps_.size() == kMaxSteps) {
      NND_ASSIGN(Bytes value, Compute(target));
      *this = DerivedConstant(std::move(value));
    }
    steps_.push_back(std::move(step));
    recipe_ = recipe_.Then(name, parameters...);
    return {};
  }

  /// Does all the steps, anew at each call.
  Result<Bytes> Compute(const Target& target) const {
    Bytes value = source_;
    for (const Step& step : steps_) {
      NND_ASSIGN(value, step(value, target));
    }
    return value;
  }

 private:
  Bytes source_;
  Recipe recipe_;
  std::vector<Step> steps_;
};

}  // namespace nnd::tuned
