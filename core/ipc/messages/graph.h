// The messages of nnd/v1/graph.proto, which documents them.
#pragma once

#include "core/ipc/codec.h"
#include "nnd/graph.h"

namespace nnd::ipc {

NND_MESSAGE(Quantization) {
  field(1, "scale", m.scale);
  field(2, "zero_point", m.zero_point);
  field(3, "channel_scales", m.channel_scales);
  field(4, "channel_dim", m.channel_dim);
}

NND_MESSAGE(Operand) {
  field(1, "type", m.type);
  field(2, "shape", m.shape);
  field(3, "quantization", m.quantization);
  field(4, "lifetime", m.lifetime);
  field(5, "value", m.value);
  field(6, "subgraph", m.subgraph);
  field(7, "extension_data", m.extension_data);
  field(8, "name", m.name);
}

NND_MESSAGE(Operation) {
  field(1, "type", m.type);
  field(2, "inputs", m.inputs);
  field(3, "outputs", m.outputs);
}

NND_MESSAGE(Subgraph) {
  field(1, "operands", m.operands);
  field(2, "operations", m.operations);
  field(3, "inputs", m.inputs);
  field(4, "outputs", m.outputs);
}

NND_MESSAGE(Graph) {
  field(1, "subgraphs", m.subgraphs);
  field(2, "extensions", m.extensions);
  field(3, "relaxed", m.relaxed);
}

}  // namespace nnd::ipc
