// What the folder of an architecture gives: x86/, arm/ or other/.
#pragma once

#include <string_view>
#include <vector>

#include "cpu_backend/tuned/kernels/product_kernels.h"
#include "cpu_backend/tuned/kernels/transformer_kernels.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned {

struct KernelSet {
  Isa isa;
  std::string_view name;
  const VectorKernels* vectors;
  gemm::Kernels products;
  const gemm::TransformerKernels* transformers;
};

/// All that are compiled for this architecture, worst first. Listing them runs none of their code.
std::vector<KernelSet> ArchitectureKernels();

/// Of this machine.
Isa DetectFeatures();

inline gemm::Kernels WithIntegers(gemm::Kernels products, const gemm::IntegerKernels& integers) {
  products.integers = integers;
  return products;
}

/// Its products have only what ByteMatrix uses.
KernelSet PortableKernels();

}  // namespace nnd::tuned
