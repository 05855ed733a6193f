#include "daemon/placement/search.h"

#include <algorithm>
#include <numeric>

namespace nnd::daemon {
namespace {

constexpr size_t kFreePasses = 20;
constexpr size_t kLongestRun = 4;

class Search {
 public:
  Search(Dataflow& flow, const Costs& costs, size_t effort)
      : flow_(flow), costs_(costs), trials_left_(kFreePasses + effort / flow.operations()) {}

  Assignment Run() {
    if (CountAssignments() <= static_cast<double>(trials_left_)) return Enumerate();
    std::vector<Trial> starts{Try(CheapestSegments())};
    for (Assignee assignee = 0; assignee < costs_.assignees(); ++assignee) {
      starts.push_back(Try(Favouring(assignee)));
    }
    std::ranges::stable_sort(starts, {}, &Trial::time_ns);
    for (Trial& start : starts) {
      while (MoveSteps(start) || MoveRuns(start)) {
      }
    }
    return std::ranges::min(starts, {}, &Trial::time_ns).assignment;
  }

 private:
  struct Trial {
    Assignment assignment;
    double time_ns = 0;
  };

  bool Can(size_t operation, Assignee assignee) const {
    return costs_.Time(operation, assignee) != kImpossible;
  }

  /// The first assignee from `assignee` on that can run the operation, or `assignees()`.
  Assignee NextAble(size_t operation, Assignee assignee) const {
    while (assignee < costs_.assignees() && !Can(operation, assignee)) ++assignee;
    return assignee;
  }

  Trial Try(Assignment assignment) {
    trials_left_ -= std::min<size_t>(trials_left_, 1);
    const double time_ns = flow_.Predict(assignment, costs_);
    return {std::move(assignment), time_ns};
  }

  double CountAssignments() const {
    double count = 1;
    for (size_t operation = 0; operation < flow_.operations(); ++operation) {
      double able = 0;
      for (Assignee assignee = 0; assignee < costs_.assignees(); ++assignee)
        able += Can(operation, assignee);
      count *= able;
    }
    return count;
  }

  Assignment Enumerate() {
    Assignment current(flow_.operations());
    for (size_t at = 0; at < current.size(); ++at) current[at] = NextAble(at, 0);
    Trial best = Try(current);
    for (size_t at = 0; at < current.size();) {
      current[at] = NextAble(at, current[at] + 1);
      if (current[at] == costs_.assignees()) {
        current[at] = NextAble(at, 0);
        ++at;
        continue;
      }
      at = 0;
      if (const double time_ns = flow_.Predict(current, costs_); time_ns < best.time_ns) {
        best = {current, time_ns};
      }
    }
    return best.assignment;
  }

  /// All that `favourite` can run goes to it, and the rest to whoever is fastest.
  Assignment Favouring(Assignee favourite) const {
    Assignment assignment(flow_.operations(), favourite);
    for (size_t at = 0; at < assignment.size(); ++at) {
      for (Assignee assignee = 0; !Can(at, favourite) && assignee < costs_.assignees();
           ++assignee) {
        if (costs_.Time(at, assignee) < costs_.Time(at, assignment[at])) assignment[at] = assignee;
      }
    }
    return assignment;
  }

  /// The cheapest way, so far, to run a prefix of the operations that ends on one assignee.
  struct Prefix {
    double time_ns = kImpossible;
    size_t start = 0;            // Of its last segment.
    double leaving_byte_ns = 0;  // Of the segment before that.
  };

  /// `prefix` with operation `at` added to its last segment, which is on `assignee`.
  Prefix Extend(Prefix prefix, size_t at, Assignee assignee) const {
    prefix.time_ns += costs_.Time(at, assignee);
    for (const uint32_t operand : flow_.reads(at)) {
      const uint32_t writer = flow_.writer(operand);
      if (writer != Dataflow::kNone && writer >= prefix.start) continue;
      const double leaving_ns = writer == Dataflow::kNone ? 0 : prefix.leaving_byte_ns;
      prefix.time_ns += flow_.bytes(operand) * (costs_.byte_ns[assignee] + leaving_ns);
    }
    return prefix;
  }

  /// Cuts the operations, in their given order, into segments, by the Viterbi algorithm. This is
  /// what decides for a large graph, where the budget allows few other moves.
  Assignment CheapestSegments() const {
    const size_t assignees = costs_.assignees();
    std::vector<Prefix> prefixes(assignees);
    prefixes[kInterpreter].time_ns = 0;
    std::vector<Assignee> came_from(flow_.operations() * assignees);
    for (size_t at = 0; at < flow_.operations(); ++at) {
      std::vector<Prefix> next(assignees);
      for (Assignee to = 0; to < assignees; ++to) {
        for (Assignee from = 0; from < assignees; ++from) {
          const Prefix fresh{prefixes[from].time_ns + costs_.call_ns[to], at, costs_.byte_ns[from]};
          const Prefix extended = Extend(from == to ? prefixes[from] : fresh, at, to);
          if (extended.time_ns >= next[to].time_ns) continue;
          next[to] = extended;
          came_from[at * assignees + to] = from;
        }
      }
      prefixes = std::move(next);
    }
    auto assignee = static_cast<Assignee>(std::ranges::min_element(prefixes, {}, &Prefix::time_ns) -
                                          prefixes.begin());
    Assignment assignment(flow_.operations());
    for (size_t at = assignment.size(); at-- > 0;) {
      assignment[at] = assignee;
      assignee = came_from[at * assignees + assignee];
    }
    return assignment;
  }

  /// Tries `operations` together on each assignee, and keeps what helps.
  bool Move(Trial& best, std::span<const uint32_t> operations) {
    bool improved = false;
    for (Assignee assignee = 0; assignee < costs_.assignees() && trials_left_ > 0; ++assignee) {
      const auto movable = [&](uint32_t at) {
        return best.assignment[at] != assignee && Can(at, assignee);
      };
      if (std::ranges::none_of(operations, movable)) continue;
      Assignment moved = best.assignment;
      for (const uint32_t at : operations) {
        if (movable(at)) moved[at] = assignee;
      }
      if (Trial trial = Try(std::move(moved)); trial.time_ns < best.time_ns) {
        best = std::move(trial);
        improved = true;
      }
    }
    return improved;
  }

  bool MoveSteps(Trial& best) {
    if (trials_left_ == 0) return false;
    bool improved = false;
    for (const Step& step : flow_.FormSteps(best.assignment)) {
      improved |= Move(best, step.operations);
    }
    return improved;
  }

  bool MoveRuns(Trial& best) {
    std::vector<uint32_t> all(flow_.operations());
    std::iota(all.begin(), all.end(), 0);
    for (size_t length = 1; length <= kLongestRun; ++length) {
      bool improved = false;
      for (size_t first = 0; first + length <= all.size() && trials_left_ > 0; ++first) {
        improved |= Move(best, std::span(all).subspan(first, length));
      }
      if (improved) return true;
    }
    return false;
  }

  Dataflow& flow_;
  const Costs& costs_;
  size_t trials_left_;
};

}  // namespace

Assignment SearchAssignment(Dataflow& flow, const Costs& costs, size_t effort) {
  return Search(flow, costs, effort).Run();
}

}  // namespace nnd::daemon
