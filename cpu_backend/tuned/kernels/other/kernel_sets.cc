// An architecture with only the portable kernels.
#include "cpu_backend/tuned/kernels/kernel_set.h"

namespace nnd::tuned {

std::vector<KernelSet> ArchitectureKernels() { return {}; }
Isa DetectFeatures() { return Isa::kPortable; }

}  // namespace nnd::tuned
