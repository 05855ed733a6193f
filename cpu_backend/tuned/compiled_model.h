#pragma once

#include <memory>

#include "cpu_backend/tuned/options.h"

namespace nnd::tuned {

/// Compiles now what the declared shapes allow, and the rest when an execution shows its shapes.
Result<std::shared_ptr<PreparedModel>> CompileModel(std::shared_ptr<const Graph> graph,
                                                    const Target& target);

}  // namespace nnd::tuned
