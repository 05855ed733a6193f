// The passes, in the order in which they run. All but Lower and Flatten are optional.
#pragma once

#include "cpu_backend/tuned/passes/rewriter.h"

namespace nnd::tuned {

/// Runs those of `target.passes`.
Status RunPasses(Network& network, const Target& target);

/// Computes float16 operations in float32, and rounds only what leaves a run of them.
Status WidenHalves(Network& network, const Target& target);

/// Turns operations into the compiler's own forms, where a kernel exists for them. Those on images
/// are NHWC, between transpositions if need be.
Status Lower(Network& network, const Target& target);
/// Whether Lower takes the usual forms of `type`.
bool HasLowering(OpType type);

/// Lets a product of two variables read a transposed right side where it lies, and scales its left
/// side instead if that is the smaller.
Status SimplifyProducts(Network& network, const Target& target);

/// Moves transpositions past the forms that work in any layout, until they meet and cancel.
Status PropagateLayout(Network& network, const Target& target);

/// Makes forms independent of shapes. Transpositions, slicings, paddings and concatenations become
/// rearrangements, reductions of rows become chains, and forms read past reshapes.
Status Flatten(Network& network, const Target& target);
/// Makes a flat form read the tensors that its inputs are reshapes of.
void SkipReshapes(const Rewriter& rewriter, Node& node);

/// Replaces successive rearrangements by one, where that is cheaper and their sizes are fixed.
Status ComposeMovement(Network& network, const Target& target);
inline constexpr int64_t kMaxComposedElements = int64_t{1} << 22;  ///< In one tensor.

/// Gives a convolution the padding before it, and the scaling, bias, clamp, residual and activation
/// function after it.
Status FuseIntoConvolutions(Network& network, const Target& target);

/// Computes on the integers where a float form stands between a DEQUANTIZE and a QUANTIZE.
Status FuseQuantization(Network& network, const Target& target);

/// Replaces any function from one tensor of bytes to another, however many chains spell it out, by
/// a table.
Status Tabulate(Network& network, const Target& target);

/// Replaces the chains that spell out a swish, a hard swish or a GELU by that one function.
Status FindActivations(Network& network, const Target& target);

/// Joins chains that feed each other, so that their intermediate values stay in the cache.
Status FuseChains(Network& network, const Target& target);

/// Joins a product, a chain and another product, so that the scores stay in the cache.
Status FuseAttention(Network& network, const Target& target);

/// Makes blocks of convolutions that feed each other, so that the images between them stay in the
/// cache.
Status JoinConvolutions(Network& network, const Target& target);

}  // namespace nnd::tuned
