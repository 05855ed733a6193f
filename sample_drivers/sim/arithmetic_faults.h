// Faults that real kernels have, for `nnctl conform` to find. Each changes the constants of a
// graph's convolutions and fully connected layers so that right kernels give the faulty results.
#pragma once

#include "nnd/graph.h"

namespace nnd {

/// Sums leave out the input channels from 32 on.
void IgnoreHighChannels(Graph& graph);
/// Output channel c uses the scale of channel c % 32.
void ReuseLowScales(Graph& graph);
/// Quantized results are rounded down, and not to the nearest value.
void RoundResultsDown(Graph& graph);

}  // namespace nnd
