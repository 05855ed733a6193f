#include "cpu_backend/tuned/kernels/isa.h"

#include <algorithm>

#include "cpu_backend/tuned/kernels/kernel_set.h"

namespace nnd::tuned {
namespace {

/// Never destroyed: models may outlive static destructors.
const std::vector<KernelSet>& AvailableSets() {
  static const auto* const kSets = [] {
    auto* const sets = new std::vector{PortableKernels()};
    std::ranges::copy_if(ArchitectureKernels(), std::back_inserter(*sets),
                         [](const KernelSet& set) { return Includes(DetectFeatures(), set.isa); });
    return sets;
  }();
  return *kSets;
}

const KernelSet& SetOf(Isa isa) {
  return *std::ranges::find(AvailableSets(), isa, &KernelSet::isa);
}

}  // namespace

std::string_view Name(Isa isa) { return SetOf(isa).name; }

std::vector<Isa> AvailableIsas() {
  std::vector<Isa> isas;
  for (const KernelSet& set : AvailableSets()) isas.push_back(set.isa);
  return isas;
}

Isa BestIsa() { return AvailableSets().back().isa; }

const VectorKernels& VectorKernelsFor(Isa isa) { return *SetOf(isa).vectors; }

namespace gemm {

const Kernels* KernelsFor(Isa isa) {
  return isa == Isa::kPortable ? nullptr : &SetOf(isa).products;
}
const Kernels& IntegerKernelsFor(Isa isa) { return SetOf(isa).products; }
const TransformerKernels& TransformerKernelsFor(Isa isa) { return *SetOf(isa).transformers; }

}  // namespace gemm
}  // namespace nnd::tuned
