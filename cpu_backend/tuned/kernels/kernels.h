// Turns nodes into prepared kernels.
#pragma once

#include <memory>

#include "cpu_backend/tuned/ir/network.h"
#include "cpu_backend/tuned/options.h"
#include "cpu_backend/tuned/runtime/prepared_kernel.h"

namespace nnd::tuned {

/// A node whose shapes and constant parameters have been checked.
struct StepRequest {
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
using MadeStep = Result<std::unique_ptr<Step>>;

/// Asks the makers below in turn. Never null.
MadeStep MakeStep(const StepRequest& request);

/// Whether some maker takes `convolution` from `input` to `output`, its residual included. Passes
/// create no other.
bool HasConvolutionKernel(const Convolution& convolution, const Operand& input,
                          const Operand& output, Isa isa);

/// Whether a maker takes the usual forms of `type` as they are in the graph.
bool HasStepFor(OpType type);

bool XnnpackTakes(const Convolution& convolution, const Operand& input, const Operand& output);
MadeStep MakeXnnpackStep(const StepRequest& request);
MadeStep MakeChainStep(const StepRequest& request);
MadeStep MakeRearrangementStep(const StepRequest& request);
MadeStep MakeLookupStep(const StepRequest& request);
MadeStep MakePoolingStep(const StepRequest& request);
MadeStep MakeReductionStep(const StepRequest& request);
MadeStep MakeArgmaxStep(const StepRequest& request);
MadeStep MakeCastStep(const StepRequest& request);
MadeStep MakeFourierStep(const StepRequest& request);
MadeStep MakeResizeStep(const StepRequest& request);
MadeStep MakeRecurrenceStep(const StepRequest& request);
MadeStep MakeIntegerLstmStep(const StepRequest& request);
MadeStep MakeHybridProductStep(const StepRequest& request);
MadeStep MakeIntegerProductStep(const StepRequest& request);
MadeStep MakeDynamicQuantizeStep(const StepRequest& request);
MadeStep MakeAttentionStep(const StepRequest& request);
MadeStep MakeControlFlowStep(const StepRequest& request);
/// Takes every plain node.
MadeStep MakeReferenceStep(const StepRequest& request);

}  // namespace nnd::tuned
