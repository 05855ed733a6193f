#include "cpu_backend/tuned/kernels/isa.h"

namespace nnd::tuned {

std::string_view Name(Isa isa) {
  switch (isa) {
    case Isa::kPortable: return "portable";
    case Isa::kAvx2: return "avx2";
    case Isa::kAvx512: return "avx512";
    case Isa::kAvx512Vnni: return "avx512vnni";
  }
  return {};
}

Isa BestIsa() {
#if defined(__x86_64__)
  // Every processor with AVX2 and FMA has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kPortable;
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return Isa::kAvx2;
  }
  return __builtin_cpu_supports("avx512vnni") ? Isa::kAvx512Vnni : Isa::kAvx512;
#else
  return Isa::kPortable;
#endif
}

std::vector<Isa> AvailableIsas() {
  std::vector<Isa> isas;
  for (int isa = 0; isa <= static_cast<int>(BestIsa()); ++isa) isas.push_back(Isa{isa});
  return isas;
}

}  // namespace nnd::tuned
