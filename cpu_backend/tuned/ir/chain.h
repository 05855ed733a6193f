// Elementwise arithmetic and reductions along rows, as one expression that runs a tile at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cpu_backend/shapes/size.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"
#include "nnd/graph.h"

namespace nnd::tuned {

/// Value i of a term is element `i / repeat % period` of an input of the node. Before Flatten, a
/// period of 0 means that the input broadcasts to the shape of the output as in NumPy.
struct Broadcast {
  uint32_t input = 0;
  Size repeat = 1;
  Size period = 0;
};

/// An input of the node, or a function of earlier terms.
struct Term {
  std::optional<Broadcast> load;
  Function function{};
  std::vector<int> arguments;
  SpanParams params;
  Bytes table;  ///< Becomes SpanParams::table.
  /// Whether it has one value for each row, instead of each element.
  bool per_row = false;
  /// Whether a sum along a row is divided by its length.
  bool averages = false;

  bool is(Function other) const { return !load && function == other; }
  bool clamps() const { return params.min > SpanParams().min || params.max < SpanParams().max; }
  /// Whether it does nothing to its argument but clamp it.
  bool is_clamp() const { return is(Function::kAffine) && params.scale == 1 && params.offset == 0; }
};

struct Chain {
  Size elements = 0;
  /// The length of a row; 0 if no term is per row.
  Size columns = 0;
  std::vector<Term> terms;
  /// The term of each output of the node. They are distinct, and none is a load.
  std::vector<int> results;

  /// These add a term, and return its index.
  int Load(uint32_t input);
  int Apply(Function function, std::vector<int> arguments, const SpanParams& params = {});
  int RowMean(int argument);

  /// How many values `term` has.
  Size count(const Term& term) const { return term.per_row ? elements / columns : elements; }
  /// Whether `term` loads each element of its input once.
  bool loads_whole(const Term& term) const {
    return term.load && term.load->repeat == 1 && AlwaysEqual(term.load->period, count(term));
  }
  /// The one term that is not a load, or null if there are more.
  const Term* single_function() const;
  /// Drops the terms that no result depends on.
  void RemoveUnusedTerms();
};

/// The size of one value of a term that applies `function`.
int64_t ResultBytes(Function function);

}  // namespace nnd::tuned
