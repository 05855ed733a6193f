#pragma once

#include <functional>

#include "tools/random_graph/random_graph.h"

namespace nnd {

/// The outputs that the reference gives.
using Evaluator = std::function<Result<std::vector<TensorValue>>(const GraphCase&)>;

/// A case that `fails` too, from which no operation can be dropped. If one is left, its tensors are
/// as small as a search finds. `options` are those that `failing` was made with.
GraphCase Shrink(GraphCase failing, RandomGraphOptions options, const Evaluator& evaluate,
                 const std::function<bool(const GraphCase&)>& fails);

}  // namespace nnd
