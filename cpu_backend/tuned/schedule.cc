#include "cpu_backend/tuned/schedule.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/runtime/arena.h"

namespace nnd::tuned {
namespace {

/// A kernel packs its own copy of large weights, so their pages in the client's pool need not stay
/// mapped and count as this process's too. Reading them maps them again.
void UnmapPoolPages(const Bytes& value) {
  constexpr size_t kLeastBytes = 256 << 10;
  if (value.pool() == nullptr || value.size() < kLeastBytes) return;
  const size_t lead = reinterpret_cast<uintptr_t>(value.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(value.data()) - lead, lead + value.size(), MADV_DONTNEED);
}

/// Adds copies, so that each output is a tensor of its own that a node writes.
void SeparateOutputs(Network& network) {
  std::vector<bool> available(network.tensors.size());
  for (const Node& node : network.nodes) {
    for (const TensorId output : node.outputs) available[output] = true;
  }
  for (TensorId& output : network.outputs) {
    if (available[output]) {
      available[output] = false;
      continue;
    }
    const TensorId copy = network.AddLike(output, network.shape(output));
    if (network.elements(output) > 0) {
      network.nodes.push_back({{OpType::kReshape, {output}, {copy}},
                               network.nodes.empty() ? 0 : network.nodes.back().origin,
                               Rearrangement::Identity(network.elements(output))});
    }
    output = copy;
  }
}

class Scheduler {
 public:
  Scheduler(Network& network, const Subgraph& source, const Target& target)
      : network_(network), source_(source), target_(target), locations_(network.tensors.size()) {
    for (TensorId id = 0; id < locations_.size(); ++id) {
      locations_[id].holder = id;
      if (network.constant(id) || network.omitted(id)) locations_[id].base = Place::kAbsolute;
    }
    uint32_t base = Place::kFirstArgument;
    for (const auto* arguments : {&network.inputs, &network.outputs}) {
      for (const TensorId id : *arguments) {
        if (locations_[id].base == Place::kArena) locations_[id].base = base;
        ++base;
      }
    }
    header_bytes_ = RoundUp(base * sizeof(uintptr_t), kTensorAlignment);
  }

  Result<Program> Build() {
    if (target_.passes.contains(Pass::kViews)) {
      for (Node& node : network_.nodes) MakeViews(node);
      std::erase_if(network_.nodes, [](const Node& node) { return node.outputs.empty(); });
    }
    Program program{
        .source = &source_, .input_count = network_.inputs.size(), .threads = target_.threads};
    for (const TensorId output : network_.outputs) {
      program.output_shapes.push_back(network_.shape(output));
      program.output_bytes.push_back(network_.size_bytes(output));
    }
    // One for each tensor, then one for the scratch of each kernel.
    std::vector<ArenaBlock> blocks(locations_.size());
    for (const Node& node : network_.nodes) NND_TRY(AddKernel(node, program, blocks));
    program.arena_bytes = header_bytes_ + PlanArena(blocks, target_.threads);
    program.arena_bytes += program.threads * program.thread_scratch_bytes;
    for (size_t index = 0; index < program.entries.size(); ++index) {
      Program::Entry& entry = program.entries[index];
      entry.scratch_offset = header_bytes_ + blocks[locations_.size() + index].offset;
      entry.first_input = program.places.size();
      for (const TensorId id : network_.nodes[index].inputs) AddPlace(id, blocks, program);
      entry.first_output = program.places.size();
      for (const TensorId id : network_.nodes[index].outputs) AddPlace(id, blocks, program);
    }
    return program;
  }

 private:
  /// A tensor lies at `offset` within its holder. One that holds itself has a `base`.
  struct Location {
    TensorId holder = 0;
    uint64_t offset = 0;
    uint32_t base = Place::kArena;
  };

  /// Where `tensor` lies in its outermost holder.
  Location Find(TensorId tensor) {
    Location found{tensor};
    for (; locations_[found.holder].holder != found.holder;
         found.holder = locations_[found.holder].holder) {
      Location& location = locations_[found.holder];
      // Skipping a level on the way keeps later searches short.
      location = {locations_[location.holder].holder,
                  location.offset + locations_[location.holder].offset};
      found.offset += location.offset;
    }
    found.base = locations_[found.holder].base;
    return found;
  }

  /// Drops the regions that need no copy, and clears the outputs of a node that has none left.
  void MakeViews(Node& node) {
    auto* const rearrangement = node.as<Rearrangement>();
    if (rearrangement == nullptr) return;
    const TensorId output = node.outputs[0];
    const uint64_t element_bytes = ElementBytes(network_[output].type);
    std::vector<Region>& regions = rearrangement->regions;
    if (rearrangement->is_view() && locations_[output].base == Place::kArena) {
      locations_[output] = {node.inputs[regions[0].input], regions[0].from * element_bytes};
      regions.clear();
    }
    // An input that is copied whole can be written in its place to begin with.
    std::erase_if(regions, [&](const Region& region) {
      const Location location = Find(node.inputs[region.input]);
      if (!region.contiguous() || location.base != Place::kArena ||
          network_.size_bytes(location.holder) != region.elements() * element_bytes) {
        return false;
      }
      locations_[location.holder] = {output, region.to * element_bytes};
      return true;
    });
    node.inputs = rearrangement->TakeInputs(node.inputs);
    if (regions.empty()) node.outputs.clear();
  }

  Status AddKernel(const Node& node, Program& program, std::vector<ArenaBlock>& blocks) {
    NND_TRY(target_.Checkpoint());
    const auto index = static_cast<uint32_t>(program.entries.size());
    KernelRequest request{network_, node, target_};
    for (const auto* tensors : {&node.inputs, &node.outputs}) {
      for (const TensorId id : *tensors) {
        const Location location = Find(id);
        request.exposed.push_back(location.base >= Place::kFirstArgument);
        if (location.base != Place::kArena) continue;
        ArenaBlock& block = blocks[location.holder];
        block = {network_.size_bytes(location.holder), std::min(block.first, index), index};
      }
    }
    MadeKernel kernel = MakeKernel(request);
    if (!kernel.ok()) {
      return InOperation(kernel.status(), source_, source_.operations[node.origin], node.origin);
    }
    if (const auto* convolution = node.as<Convolution>()) {
      UnmapPoolPages(convolution->filter.weights.source());
    }
    blocks.push_back({(*kernel)->scratch_bytes(), index, index});
    program.thread_scratch_bytes = std::max(
        program.thread_scratch_bytes, RoundUp((*kernel)->thread_scratch_bytes(), kTensorAlignment));
    program.entries.push_back({.kernel = *std::move(kernel), .origin = node.origin});
    return {};
  }

  void AddPlace(TensorId id, std::span<const ArenaBlock> blocks, Program& program) {
    const Location location = Find(id);
    Place place{location.base, location.offset};
    if (location.base == Place::kArena)
      place.offset += header_bytes_ + blocks[location.holder].offset;
    if (network_.constant(location.holder)) {
      place.offset += reinterpret_cast<uintptr_t>(Tensor::Declared(network_[location.holder]).data);
      program.constants.push_back(network_[location.holder].value);
    }
    program.places.push_back(place);
  }

  Network& network_;
  const Subgraph& source_;
  const Target& target_;
  std::vector<Location> locations_;
  uint64_t header_bytes_ = 0;
};

}  // namespace

Result<Program> Schedule(Network network, const Subgraph& source, const Target& target) {
  SeparateOutputs(network);
  return Scheduler(network, source, target).Build();
}

}  // namespace nnd::tuned
