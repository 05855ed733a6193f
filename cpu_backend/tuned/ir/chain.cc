#include "cpu_backend/tuned/ir/chain.h"

#include <algorithm>

namespace nnd::tuned {

int Chain::Load(uint32_t input) {
  terms.push_back({.load = Broadcast{input}});
  return static_cast<int>(terms.size()) - 1;
}

int Chain::Apply(Function function, std::vector<int> arguments, const SpanParams& params) {
  using enum Function;
  const bool per_row = function == kRowSum || function == kRowMax || function == kRowMin ||
                       (function != kRepeat && terms[arguments[0]].per_row);
  terms.push_back({{}, function, std::move(arguments), params, {}, per_row});
  return static_cast<int>(terms.size()) - 1;
}

int Chain::RowMean(int argument) {
  const int mean = Apply(Function::kRowSum, {argument});
  terms.back().averages = true;
  return mean;
}

const Term* Chain::single_function() const {
  const auto functions = std::ranges::count_if(terms, [](const Term& term) { return !term.load; });
  return functions == 1 ? &terms[results[0]] : nullptr;
}

void Chain::RemoveUnusedTerms() {
  std::vector<bool> used(terms.size());
  for (const int result : results) used[result] = true;
  for (size_t index = terms.size(); index-- > 0;) {
    if (!used[index]) continue;
    for (const int argument : terms[index].arguments) used[argument] = true;
  }
  std::vector<Term> kept;
  std::vector<int> places(terms.size());
  for (size_t index = 0; index < terms.size(); ++index) {
    if (!used[index]) continue;
    places[index] = static_cast<int>(kept.size());
    for (int& argument : terms[index].arguments) argument = places[argument];
    kept.push_back(std::move(terms[index]));
  }
  terms = std::move(kept);
  for (int& result : results) result = places[result];
}

int64_t ResultBytes(Function function) {
  using enum Function;
  switch (function) {
    case kEqual:
    case kNotEqual:
    case kLess:
    case kLessEqual:
    case kEqualInt32:
    case kQuantize:
    case kQuantizeEven:
    case kAnd:
    case kOr:
    case kAddBytes:
    case kMultiplyBytes:
    case kLookUp: return 1;
    default: return sizeof(float);
  }
}

}  // namespace nnd::tuned
