// Charges the memory that describes graphs, as opposed to that of their tensors.
#pragma once

#include "core/memory/buffer.h"
#include "nnd/graph.h"

namespace nnd {

/// Upper estimates for each operand and each operation, measured on chains of small operations.
inline constexpr uint64_t kGraphBytesPerItem = 256;
inline constexpr uint64_t kWalkBytesPerItem = 512;
inline constexpr uint64_t kCompilerBytesPerItem = 768;

inline uint64_t ItemCount(const Subgraph& subgraph) {
  return subgraph.operands.size() + subgraph.operations.size();
}

inline uint64_t ItemCount(const Graph& graph) {
  uint64_t items = 0;
  for (const Subgraph& subgraph : graph.subgraphs) items += ItemCount(subgraph);
  return items;
}

inline Result<Reservation> ReserveForGraph(const Graph& graph, uint64_t bytes_per_item,
                                           const std::shared_ptr<MemoryAccount>& account) {
  return Reservation::Make(account, ItemCount(graph) * bytes_per_item, "compiling the graph");
}

}  // namespace nnd
