#pragma once

#include <vector>

#include "tools/conform/trial.h"

namespace nnd::conform {

/// A graph with several sets of inputs, and the reference's outputs for each. Runs that take turns
/// among the sets expose a driver that returns an earlier result, or another thread's.
class Subject {
 public:
  /// The first set is the case's own.
  static Result<Subject> Create(const GraphCase& graph_case, size_t set_count);

  const Graph& graph() const { return graph_; }
  /// `turn` is any number.
  const Values& inputs(size_t turn) const { return inputs_[turn % inputs_.size()]; }
  /// Fails unless `outputs` is a success, with the right values for `inputs(turn)`.
  Status Check(size_t turn, const Result<Values>& outputs) const;

 private:
  Graph graph_;
  std::vector<Values> inputs_;
  std::vector<Values> expected_;
};

}  // namespace nnd::conform
