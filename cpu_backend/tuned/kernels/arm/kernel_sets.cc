#include <sys/auxv.h>

#include "cpu_backend/tuned/kernels/arm/features.h"
#include "cpu_backend/tuned/kernels/arm/tables.h"
#include "cpu_backend/tuned/kernels/kernel_set.h"

namespace nnd::tuned {

std::vector<KernelSet> ArchitectureKernels() {
  using namespace gemm;
  return {{kNeon, "neon", &kNeonVectors, WithIntegers(kNeonProducts, kNeonIntegers),
           &kNeonTransformers},
          {kNeonDot, "neondot", &kNeonVectors, WithIntegers(kNeonProducts, kDotIntegers),
           &kDotTransformers},
          {kNeonI8mm, "neoni8mm", &kNeonVectors, WithIntegers(kNeonProducts, kI8mmIntegers),
           &kDotTransformers}};
}

/// Linux reports only what all cores have.
Isa DetectFeatures() {
  Isa found = Isa::kPortable;
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0) found = found | kNeonFeature;
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) found = found | kDotProductFeature;
  if ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) found = found | kI8mmFeature;
  return found;
}

}  // namespace nnd::tuned
