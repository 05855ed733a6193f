#include "daemon/lowering/lowering.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "core/graph/extract.h"
#include "core/ops/validate.h"
#include "daemon/lowering/site.h"

namespace nnd::daemon {
namespace {

bool IsBeyondNnapi(const Graph& graph, const Subgraph& subgraph, const Operation& operation) {
  const Result<FeatureLevel> level = ValidateOperation(graph, subgraph, operation);
  return !level.ok() || *level >= FeatureLevel::kExtended;
}

bool OneDriverSupports(std::span<const Candidate> candidates, size_t first, size_t count) {
  return std::ranges::any_of(candidates, [&](const Candidate& candidate) {
    return !candidate.is_cpu &&
           std::ranges::all_of(std::span(candidate.support[0]).subspan(first, count),
                               &Support::supported);
  });
}

class Lowerer {
 public:
  Lowerer(const Specialized& source, std::span<const Candidate> candidates)
      : source_(source), main_(source.graph.main()), owners_(main_.operations.size(), kNoChoice) {
    std::optional<Site::Links> links;
    for (uint32_t index = 0; index < main_.operations.size(); ++index) {
      if (OneDriverSupports(candidates, index, 1) ||
          !IsBeyondNnapi(source.graph, main_, main_.operations[index])) {
        continue;
      }
      if (!links) {
        links.emplace(main_);
        builder_.subgraph() = {
            .operands = main_.operands, .inputs = main_.inputs, .outputs = main_.outputs};
      }
      FindRewrites(*links, index);
    }
  }

  bool rewrites() const {
    return std::ranges::any_of(choices_, [](const Choice& choice) { return !choice.left.empty(); });
  }

  /// With the first rewrite that is left of each choice.
  Specialized Build() {
    std::vector<Operation>& operations = builder_.subgraph().operations;
    operations.clear();
    std::vector<uint32_t> origins;
    for (uint32_t index = 0; index < main_.operations.size(); ++index) {
      Choice* const choice = owners_[index] != kNoChoice ? &choices_[owners_[index]] : nullptr;
      if (choice == nullptr || choice->left.empty()) {
        operations.push_back(main_.operations[index]);
        origins.push_back(source_.origins[index]);
      } else if (const Rewrite& rewrite = choice->left.front(); index == rewrite.replaced.back()) {
        choice->position = operations.size();
        operations.insert(operations.end(), rewrite.operations.begin(), rewrite.operations.end());
        origins.resize(operations.size(), source_.origins[choice->index]);
      }
    }
    std::vector<uint32_t> all(operations.size());
    std::iota(all.begin(), all.end(), 0);
    Subgraph compact;
    AppendOperations(builder_.subgraph(), all, main_.inputs, main_.outputs, compact);
    return {WithMain(source_.graph, std::move(compact)), std::move(origins)};
  }

  /// Drops the rewrites that no driver takes of the last graph built. Returns whether it did.
  bool DropRefused(std::span<const Candidate> candidates) {
    bool any = false;
    for (Choice& choice : choices_) {
      if (choice.left.empty() ||
          OneDriverSupports(candidates, choice.position, choice.left.front().operations.size())) {
        continue;
      }
      choice.left.pop_front();
      any = true;
    }
    return any;
  }

 private:
  static constexpr size_t kNoChoice = SIZE_MAX;

  /// The ways to rewrite one operation. All replace the same ones.
  struct Choice {
    uint32_t index = 0;
    std::deque<Rewrite> left;
    size_t position = 0;  // In the last graph built.
  };

  void FindRewrites(const Site::Links& links, uint32_t index) {
    Choice choice{index};
    for (const std::span<const RuleFor> rules :
         {FormulaRules(), MovementRules(), QuantizedRules()}) {
      for (const auto& [type, rule] : rules) {
        if (type != main_.operations[index].type) continue;
        Site site(main_, links, index, builder_);
        if (rule(site) && Complete(site.rewrite()))
          choice.left.push_back(std::move(site.rewrite()));
      }
    }
    if (choice.left.empty()) return;
    for (const uint32_t replaced : choice.left.front().replaced)
      owners_[replaced] = choices_.size();
    choices_.push_back(std::move(choice));
  }

  /// Joins a rewrite to the graph, and says whether it is of any use.
  bool Complete(Rewrite& rewrite) {
    const auto taken = [&](uint32_t index) { return owners_[index] != kNoChoice; };
    if (rewrite.operations.empty() || std::ranges::any_of(rewrite.replaced, taken)) return false;
    rewrite.operations.back().outputs = main_.operations[rewrite.replaced.back()].outputs;
    return std::ranges::none_of(rewrite.operations, [&](const Operation& operation) {
      return IsBeyondNnapi(source_.graph, builder_.subgraph(), operation);
    });
  }

  const Specialized& source_;
  const Subgraph& main_;
  GraphBuilder builder_;
  std::vector<Choice> choices_;
  std::vector<size_t> owners_;  // For each operation, the choice that replaces it.
};

}  // namespace

Result<std::optional<Specialized>> LowerForDrivers(const Specialized& source,
                                                   std::vector<Candidate>& candidates,
                                                   const AskDevices& ask) {
  if (std::ranges::all_of(candidates, &Candidate::is_cpu)) return std::optional<Specialized>();
  Lowerer lowerer(source, candidates);
  // A driver's answers may depend on an operation's neighbours, so it could go on changing them.
  constexpr int kMaxQuestions = 4;
  for (int question = 0; question < kMaxQuestions && lowerer.rewrites(); ++question) {
    Specialized lowered = lowerer.Build();
    NND_ASSIGN(std::vector<Candidate> answers, ask(lowered.graph));
    if (lowerer.DropRefused(answers)) continue;
    candidates = std::move(answers);
    return std::optional(std::move(lowered));
  }
  return std::optional<Specialized>();
}

}  // namespace nnd::daemon
