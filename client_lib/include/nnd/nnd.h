// The C++ API of nnd. Load a model file as a LoadedModel, and run it with a Runner; or make a Model
// of a Graph, compile it, and execute it.
//
// LoadedModel, Model, Compilation, Memory and Event are handles: copies share one object, which
// lives until its last user is gone, and any thread may use them. Runner, Execution and Burst serve
// one thread at a time.
//
// The first call that needs the daemon connects to it. If the daemon dies, work in flight fails
// with kDeadObject; after that, or after fork, the next call connects and compiles again.
#pragma once

#include "nnd/compilation.h"    // IWYU pragma: export
#include "nnd/device_list.h"    // IWYU pragma: export
#include "nnd/event.h"          // IWYU pragma: export
#include "nnd/execution.h"      // IWYU pragma: export
#include "nnd/graph_builder.h"  // IWYU pragma: export
#include "nnd/loaded_model.h"   // IWYU pragma: export
#include "nnd/memory.h"         // IWYU pragma: export
#include "nnd/model.h"          // IWYU pragma: export
#include "nnd/op_type.h"        // IWYU pragma: export
#include "nnd/runner.h"         // IWYU pragma: export
