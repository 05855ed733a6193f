// A session as a prepared model.
#pragma once

#include "session.h"

namespace nnd::ort {

/// Loads `model`, which was written for `graph`, and runs it once, since providers leave much of
/// their compiling to the first run.
Result<std::shared_ptr<PreparedModel>> LoadModel(std::shared_ptr<const Provider> provider,
                                                 std::shared_ptr<const Graph> graph,
                                                 const OnnxModel& model,
                                                 const PrepareOptions& options);

}  // namespace nnd::ort
