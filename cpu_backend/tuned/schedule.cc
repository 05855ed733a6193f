#include "cpu_backend/tuned/schedule.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/runtime/arena.h"

namespace nnd::tuned {
namespace {

/// A step packs its own copy of large weights, so their pages in the client's pool need not stay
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
      : network_(network), source_(source), target_(target), homes_(network.tensors.size()) {
    for (TensorId id = 0; id < homes_.size(); ++id) {
      homes_[id].holder = id;
      if (network.constant(id) || network.omitted(id)) homes_[id].base = Place::kAbsolute;
    }
    uint32_t base = Place::kFirstArgument;
    for (const auto* arguments : {&network.inputs, &network.outputs}) {
      for (const TensorId id : *arguments) {
        if (homes_[id].base == Place::kArena) homes_[id].base = base;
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
    // One for each tensor, then one for the scratch of each step.
    std::vector<ArenaBlock> blocks(homes_.size());
    for (const Node& node : network_.nodes) NND_TRY(AddStep(node, program, blocks));
    program.arena_bytes = header_bytes_ + PlanArena(blocks, target_.threads);
    program.arena_bytes += program.threads * program.thread_scratch_bytes;
    for (size_t index = 0; index < program.entries.size(); ++index) {
      Program::Entry& entry = program.entries[index];
      entry.scratch_offset = header_bytes_ + blocks[homes_.size() + index].offset;
      entry.first_input = program.places.size();
      for (const TensorId id : network_.nodes[index].inputs) AddPlace(id, blocks, program);
      entry.first_output = program.places.size();
      for (const TensorId id : network_.nodes[index].outputs) AddPlace(id, blocks, program);
    }
    return program;
  }

 private:
  /// A tensor lies at `offset` within its holder. One that holds itself has a `base`.
  struct Home {
    TensorId holder = 0;
    uint64_t offset = 0;
    uint32_t base = Place::kArena;
  };

  /// Where `tensor` lies in its outermost holder.
  Home Find(TensorId tensor) {
    Home found{tensor};
    for (; homes_[found.holder].holder != found.holder;
         found.holder = homes_[found.holder].holder) {
      Home& home = homes_[found.holder];
      // Skipping a level on the way keeps later searches short.
      home = {homes_[home.holder].holder, home.offset + homes_[home.holder].offset};
      found.offset += home.offset;
    }
    found.base = homes_[found.holder].base;
    return found;
  }

  /// Drops the regions that need no copy, and clears the outputs of a node that has none left.
  void MakeViews(Node& node) {
    auto* const rearrangement = node.as<Rearrangement>();
    if (rearrangement == nullptr) return;
    const TensorId output = node.outputs[0];
    const uint64_t element_bytes = ElementBytes(network_[output].type);
    std::vector<Region>& regions = rearrangement->regions;
    if (rearrangement->is_view() && homes_[output].base == Place::kArena) {
      homes_[output] = {node.inputs[regions[0].input], regions[0].from * element_bytes};
      regions.clear();
    }
    // An input that is copied whole can be written in its place to begin with.
    std::erase_if(regions, [&](const Region& region) {
      const Home home = Find(node.inputs[region.input]);
      if (!region.contiguous() || home.base != Place::kArena ||
          network_.size_bytes(home.holder) != region.elements() * element_bytes) {
        return false;
      }
      homes_[home.holder] = {output, region.to * element_bytes};
      return true;
    });
    node.inputs = rearrangement->TakeInputs(node.inputs);
    if (regions.empty()) node.outputs.clear();
  }

  Status AddStep(const Node& node, Program& program, std::vector<ArenaBlock>& blocks) {
    NND_TRY(target_.Checkpoint());
    const auto index = static_cast<uint32_t>(program.entries.size());
    StepRequest request{network_, node, target_};
    for (const auto* tensors : {&node.inputs, &node.outputs}) {
      for (const TensorId id : *tensors) {
        const Home home = Find(id);
        request.exposed.push_back(home.base >= Place::kFirstArgument);
        if (home.base != Place::kArena) continue;
        ArenaBlock& block = blocks[home.holder];
        block = {network_.size_bytes(home.holder), std::min(block.first, index), index};
      }
    }
    MadeStep step = MakeStep(request);
    if (!step.ok()) {
      return InOperation(step.status(), source_, source_.operations[node.origin], node.origin);
    }
    if (const auto* convolution = node.as<Convolution>()) UnmapPoolPages(convolution->filter.value);
    blocks.push_back({(*step)->scratch_bytes(), index, index});
    program.thread_scratch_bytes = std::max(
        program.thread_scratch_bytes, RoundUp((*step)->thread_scratch_bytes(), kTensorAlignment));
    program.entries.push_back({.step = *std::move(step), .origin = node.origin});
    return {};
  }

  void AddPlace(TensorId id, std::span<const ArenaBlock> blocks, Program& program) {
    const Home home = Find(id);
    Place place{home.base, home.offset};
    if (home.base == Place::kArena) place.offset += header_bytes_ + blocks[home.holder].offset;
    if (network_.constant(home.holder)) {
      place.offset += reinterpret_cast<uintptr_t>(Tensor::Declared(network_[home.holder]).data);
      program.constants.push_back(network_[home.holder].value);
    }
    program.places.push_back(place);
  }

  Network& network_;
  const Subgraph& source_;
  const Target& target_;
  std::vector<Home> homes_;
  uint64_t header_bytes_ = 0;
};

}  // namespace

Result<Program> Schedule(Network network, const Subgraph& source, const Target& target) {
  SeparateOutputs(network);
  return Scheduler(network, source, target).Build();
}

}  // namespace nnd::tuned
