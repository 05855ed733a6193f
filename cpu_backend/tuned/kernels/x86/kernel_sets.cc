#include "cpu_backend/tuned/kernels/kernel_set.h"
#include "cpu_backend/tuned/kernels/x86/features.h"
#include "cpu_backend/tuned/kernels/x86/tables.h"

namespace nnd::tuned {

std::vector<KernelSet> ArchitectureKernels() {
  using namespace gemm;
  return {{kAvx2, "avx2", &kAvx2Vectors, WithIntegers(kAvx2Products, kAvx2Integers),
           &kAvx2Transformers},
          {kAvx512, "avx512", &kAvx512Vectors, WithIntegers(kAvx512Products, kAvx512Integers),
           &kAvx512Transformers},
          {kAvx512Vnni, "avx512vnni", &kAvx512Vectors, WithIntegers(kAvx512Products, kVnniIntegers),
           &kVnniTransformers}};
}

Isa DetectFeatures() {
  Isa found = Isa::kPortable;
  // Every processor with AVX2 and FMA has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) found = found | kAvx2Feature;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    found = found | kAvx512Feature;
  }
  if (__builtin_cpu_supports("avx512vnni")) found = found | kVnniFeature;
  return found;
}

}  // namespace nnd::tuned
