#include "claims.h"

#include <algorithm>

#include "session.h"

namespace nnd::ort {
namespace {

/// No new model is tried after this, well within the daemon's usual timeout.
constexpr uint64_t kSearchNs = 12'000'000'000;

}  // namespace

void Claims::Narrow(const Graph& graph, std::vector<Support>& answers) {
  std::vector<uint32_t> operations;
  for (uint32_t index = 0; index < answers.size(); ++index) {
    if (answers[index].supported) operations.push_back(index);
  }
  const Deadline deadline = Deadline::After(kSearchNs);
  // The provider takes the first `good` operations. It fails on the first `bad`, for a reason that
  // names none of them, unless `bad` is 0; the gap is then halved until one operation is left.
  size_t good = 0;
  size_t bad = 0;
  while (good < operations.size() && !deadline.passed()) {
    const size_t count = bad == 0 ? operations.size() : (good + bad + 1) / 2;
    Verdict verdict = Try(graph, std::span(operations).first(count));
    if (verdict.problem.empty()) {
      good = count;
      if (good >= bad) bad = 0;
      continue;
    }
    // What was found good stays claimed.
    std::erase_if(verdict.blamed, [&](uint32_t index) { return index < operations[good]; });
    if (verdict.blamed.empty() && count == good + 1) verdict.blamed = {operations[good]};
    const size_t withdrawn = std::erase_if(operations, [&](uint32_t index) {
      if (!std::ranges::binary_search(verdict.blamed, index)) return false;
      answers[index] = {false, verdict.problem};
      return true;
    });
    // Cutting an operation out gives its neighbours new edges, so what is left is tried again.
    bad = withdrawn > 0 ? 0 : count;
  }
  for (const uint32_t index : std::span(operations).subspan(good)) {
    answers[index] = {false, "there was no time left to ask " + provider_->name()};
  }
}

Verdict Claims::Try(const Graph& graph, std::span<const uint32_t> operations) {
  OnnxOptions options = writer_;
  options.operations.emplace(operations.begin(), operations.end());
  const Result<OnnxModel> model = WriteOnnx(graph, options);
  if (!model.ok()) return {std::string(model.status().message())};
  if (auto known = verdicts_.Find(model->proto)) return *std::move(known);
  Verdict verdict;
  const auto blame = [&](std::string_view text) {
    if (const auto origin = FindOnnxOrigin(text)) verdict.blamed.push_back(*origin);
  };
  const Result<std::vector<std::string>> refused = Session::FindRefusedNodes(provider_, *model);
  if (!refused.ok()) {
    // Not kept, since the device may only be out of memory for now.
    verdict.problem =
        provider_->name() + " cannot load it: " + std::string(refused.status().message());
    blame(refused.status().message());
    return verdict;
  }
  if (!refused->empty()) verdict.problem = provider_->name() + " would leave it to the CPU";
  std::ranges::for_each(*refused, blame);
  std::ranges::sort(verdict.blamed);
  verdicts_.Add(model->proto, verdict);
  return verdict;
}

}  // namespace nnd::ort
