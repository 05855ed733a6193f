#pragma once

#include "client_lib/onnxruntime/host.h"
#include "nnd/compilation.h"

namespace nnd::provider {

inline constexpr const char* kProviderName = "NndExecutionProvider";

/// Reads the provider's options, and checks them with the daemon. An unknown one is an error.
Result<CompileOptions> ReadOptions(const OrtSessionOptions* session);

}  // namespace nnd::provider
