#include "daemon/placement/rivals.h"

#include <algorithm>
#include <map>

namespace nnd::daemon {
namespace {

/// How far off a prediction may be.
constexpr double kMaxPredictionError = 8;

bool IsSame(const Graph& graph, const Partition& a, const Partition& b) {
  const auto same_step = [](const Step& x, const Step& y) {
    return x.assignee == y.assignee && x.operations == y.operations;
  };
  return std::ranges::all_of(SubgraphsInUse(graph, a), [&](uint32_t index) {
    return std::ranges::equal(a.steps[index], b.steps[index], same_step);
  });
}

}  // namespace

std::vector<Contender> FindContenders(const Graph& graph, std::span<const Candidate> candidates,
                                      Partition predicted) {
  const auto predict = [&](const Partition& partition) {
    return Predictor(graph, candidates, partition).PartitionedNs(0);
  };
  const double limit_ns = kMaxPredictionError * predict(predicted);
  std::multimap<double, Contender> hopeful;
  for (size_t device = 0; device < candidates.size(); ++device) {
    if (!candidates[device].untimed.empty() || !IsContested(candidates, device)) continue;
    Partition partition = PartitionFavouring(graph, candidates, device);
    const double predicted_ns = predict(partition);
    if (predicted_ns > limit_ns) continue;
    hopeful.emplace(predicted_ns, Contender{candidates[device].info.name, std::move(partition)});
  }
  std::vector<Contender> contenders;
  contenders.push_back({{}, std::move(predicted)});
  for (auto& [predicted_ns, rival] : hopeful) {
    const Partition& partition = rival.partition;
    const auto same = std::ranges::find_if(contenders, [&](const Contender& other) {
      return IsSame(graph, other.partition, partition);
    });
    if (same == contenders.end()) {
      if (contenders.size() <= kMaxRivals) contenders.push_back(std::move(rival));
    } else if (same->favourite.empty()) {
      same->favourite = rival.favourite;
    }
  }
  return contenders;
}

}  // namespace nnd::daemon
