#include "cpu_backend/tuned/kernels/kernel_set.h"
#include "cpu_backend/tuned/kernels/portable/row_kernels.h"
#include "cpu_backend/tuned/kernels/portable/tile_kernel.h"
#include "cpu_backend/tuned/kernels/portable/transformer_table.h"
#include "cpu_backend/tuned/kernels/portable/vector_table.h"

namespace nnd::tuned {

KernelSet PortableKernels() {
  using gemm::Arithmetic;
  return {Isa::kPortable,
          "portable",
          &kVectorKernels,
          {.lanes = kLanes,
           .max_panel_vectors = gemm::kMaxPanelVectors,
           .integers = {Arithmetic::kPairs, gemm::Multiply<Arithmetic::kPairs>},
           .stage = gemm::Stage,
           .correct_sums = gemm::CorrectSums},
          &gemm::kTransformerKernels};
}

}  // namespace nnd::tuned
