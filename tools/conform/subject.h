#pragma once

#include <string>
#include <vector>

#include "tools/conform/trial.h"
#include "tools/random_graph/compare.h"

namespace nnd::conform {

/// A graph with several sets of inputs, and the right outputs for each. Runs that take turns among
/// the sets expose a driver that returns an earlier result, or another thread's.
class Subject {
 public:
  /// The first set is the case's own. The right outputs are the reference's.
  static Result<Subject> Create(const GraphCase& graph_case, size_t set_count,
                                const Tolerance& tolerance);
  /// For a graph that the reference cannot run. The right outputs are those of the first execution
  /// of a new compilation on `device`, and the graph takes on their shapes and those of the inputs.
  static Result<Subject> CreateOn(const std::string& device, GraphCase graph_case,
                                  size_t set_count);

  const Graph& graph() const { return graph_; }
  /// `turn` is any number.
  const Values& inputs(size_t turn) const { return inputs_[turn % inputs_.size()]; }
  /// Fails unless `outputs` is a success, with the right values for `inputs(turn)`.
  Status Check(size_t turn, const Result<Values>& outputs, ErrorSums* sums = nullptr) const;

 private:
  template <typename Answer>
  Status AddSets(Values inputs, size_t set_count, Answer answer);

  Graph graph_;
  Tolerance tolerance_;
  std::vector<Values> inputs_;
  std::vector<Values> expected_;
};

}  // namespace nnd::conform
