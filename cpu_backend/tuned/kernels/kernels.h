// Turns nodes into prepared kernels.
#pragma once

#include <memory>

#include "cpu_backend/tuned/ir/network.h"
#include "cpu_backend/tuned/options.h"
#include "cpu_backend/tuned/runtime/prepared_kernel.h"

namespace nnd::tuned {

/// A node whose shapes and constant parameters have been checked.
struct KernelRequest {
  const Network& network;
  const Node& node;
  const Target& target;
  /// Whether each input, then each output, may lie in memory that a client can write to.
  std::vector<bool> exposed;

  const Operand& input(size_t index) const { return network[node.inputs[index]]; }
  const Operand& output(size_t index) const { return network[node.outputs[index]]; }
  bool constant(size_t index) const { return network.constant(node.inputs[index]); }
  const VectorKernels& kernels() const { return VectorKernelsFor(target.isa); }
};

/// A maker returns null for a node that it has no kernel for. It charges what it keeps to
/// `target.account`.
using MadeKernel = Result<std::unique_ptr<PreparedKernel>>;

/// Asks the makers below in turn. Never null.
MadeKernel MakeKernel(const KernelRequest& request);

/// Whether some maker takes `convolution` from `input` to `output`, its residual included. Passes
/// create no other.
bool HasConvolutionKernel(const Convolution& convolution, const Operand& input,
                          const Operand& output, Isa isa);

/// Whether a maker takes the usual forms of `type` as they are in the graph.
bool HasKernelFor(OpType type);

bool XnnpackTakes(const Convolution& convolution, const Operand& input, const Operand& output);
MadeKernel MakeXnnpackKernel(const KernelRequest& request);
MadeKernel MakeChainKernel(const KernelRequest& request);
MadeKernel MakeRearrangementKernel(const KernelRequest& request);
MadeKernel MakeLookupKernel(const KernelRequest& request);
MadeKernel MakePoolingKernel(const KernelRequest& request);
MadeKernel MakeReductionKernel(const KernelRequest& request);
MadeKernel MakeArgmaxKernel(const KernelRequest& request);
MadeKernel MakeCastKernel(const KernelRequest& request);
MadeKernel MakeIntegerKernel(const KernelRequest& request);
MadeKernel MakeTopKKernel(const KernelRequest& request);
MadeKernel MakeGridSampleKernel(const KernelRequest& request);
MadeKernel MakeUniformKernel(const KernelRequest& request);
MadeKernel MakeFourierKernel(const KernelRequest& request);
MadeKernel MakeResizeKernel(const KernelRequest& request);
MadeKernel MakeRecurrenceKernel(const KernelRequest& request);
MadeKernel MakeIntegerLstmKernel(const KernelRequest& request);
MadeKernel MakeHybridProductKernel(const KernelRequest& request);
MadeKernel MakeIntegerProductKernel(const KernelRequest& request);
MadeKernel MakeDynamicQuantizeKernel(const KernelRequest& request);
MadeKernel MakeAttentionKernel(const KernelRequest& request);
MadeKernel MakeBlockProductKernel(const KernelRequest& request);
MadeKernel MakeRotaryKernel(const KernelRequest& request);
MadeKernel MakeCachedAttentionKernel(const KernelRequest& request);
MadeKernel MakeControlFlowKernel(const KernelRequest& request);
/// Takes every plain node.
MadeKernel MakeReferenceKernel(const KernelRequest& request);

}  // namespace nnd::tuned
