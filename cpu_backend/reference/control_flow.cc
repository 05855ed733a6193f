#include "cpu_backend/reference/kernel.h"

namespace nnd {

// IF and WHILE have no arithmetic; the interpreter runs them.
std::span<const Kernel> ControlFlowKernels() { return {}; }

}  // namespace nnd
