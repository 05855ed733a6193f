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
    const TensorId copy = network.AddLike(output, network.dims(output));
    if (network.elements(output) > 0) {
      network.nodes.push_back({{OpType::kReshape, {output}, {copy}},
                               network.nodes.empty() ? 0 : network.nodes.back().origin,
                               Rearrangement::Identity(network.elements(output))});
    }
    output = copy;
  }
}

}  // namespace

Schedule::Schedule(Network network, std::span<const Label> labels, double sample_ns,
                   const Target& target)
    : network_(std::move(network)), sample_ns_(sample_ns) {
  SeparateOutputs(network_);
  DropUnusedTensors();
  std::vector<Location> locations(network_.tensors.size());
  for (TensorId id = 0; id < locations.size(); ++id) {
    locations[id].holder = id;
    if (network_[id].lifetime >= Lifetime::kConstant) locations[id].base = Place::kAbsolute;
  }
  uint32_t base = Place::kFirstArgument;
  for (const auto* arguments : {&network_.inputs, &network_.outputs}) {
    for (const TensorId id : *arguments) locations[id].base = base++;
  }
  if (target.passes.contains(Pass::kViews)) {
    for (Node& node : network_.nodes) MakeViews(node, locations);
    std::erase_if(network_.nodes, [](const Node& node) { return node.outputs.empty(); });
  }
  ListUses(locations);
  ListOpenSizes();
  std::vector<Label> own;
  for (const Node& node : network_.nodes) {
    own.push_back(labels.empty() ? Label{node.type} : labels[node.origin]);
  }
  labels_ = std::make_shared<const std::vector<Label>>(std::move(own));
  network_.nodes.shrink_to_fit();
}

void Schedule::DropUnusedTensors() {
  constexpr TensorId kUnused = UINT32_MAX;
  std::vector<TensorId> places(network_.tensors.size(), kUnused);
  std::deque<OpenOperand> used;
  const auto renumber = [&](std::vector<TensorId>& list) {
    for (TensorId& id : list) {
      if (places[id] == kUnused) {
        places[id] = static_cast<TensorId>(used.size());
        used.emplace_back(std::move(network_.tensors[id])).name = std::string();
      }
      id = places[id];
    }
  };
  renumber(network_.inputs);
  for (Node& node : network_.nodes) {
    renumber(node.inputs);
    renumber(node.outputs);
  }
  renumber(network_.outputs);
  network_.tensors = std::move(used);
}

/// Where `tensor` lies in its outermost holder.
Schedule::Location Schedule::Find(std::vector<Location>& locations, TensorId tensor) {
  Location found{tensor};
  for (; locations[found.holder].holder != found.holder;
       found.holder = locations[found.holder].holder) {
    Location& location = locations[found.holder];
    // Skipping a level on the way keeps later searches short.
    location = {locations[location.holder].holder,
                location.offset + locations[location.holder].offset};
    found.offset += location.offset;
  }
  found.base = locations[found.holder].base;
  return found;
}

/// Drops the regions that need no copy, and clears the outputs of a node that has none left.
void Schedule::MakeViews(Node& node, std::vector<Location>& locations) const {
  auto* const rearrangement = node.as<Rearrangement>();
  if (rearrangement == nullptr) return;
  const TensorId output = node.outputs[0];
  const uint64_t element_bytes = ElementBytes(network_[output].type);
  std::vector<Region>& regions = rearrangement->regions;
  if (rearrangement->is_view() && locations[output].base == Place::kArena) {
    locations[output] = {node.inputs[regions[0].input], regions[0].from * element_bytes};
    regions.clear();
  }
  // An input that is copied whole can be written in its place to begin with.
  std::erase_if(regions, [&](const Region& region) {
    const Location location = Find(locations, node.inputs[region.input]);
    if (!region.contiguous() || location.base != Place::kArena ||
        !AlwaysEqual(network_.size_bytes(location.holder), region.elements() * element_bytes)) {
      return false;
    }
    locations[location.holder] = {output, region.to * element_bytes};
    return true;
  });
  node.inputs = rearrangement->TakeInputs(node.inputs);
  if (regions.empty()) node.outputs.clear();
}

void Schedule::ListUses(std::vector<Location>& locations) {
  std::vector<std::optional<uint32_t>> extent_of(locations.size());
  for (uint32_t index = 0; index < network_.nodes.size(); ++index) {
    const Node& node = network_.nodes[index];
    first_uses_.push_back(static_cast<uint32_t>(uses_.size()));
    for (const auto* tensors : {&node.inputs, &node.outputs}) {
      for (const TensorId id : *tensors) {
        const Location location = Find(locations, id);
        Use& use = uses_.emplace_back(Use{location.base, location.offset, location.holder});
        if (location.base != Place::kArena) continue;
        std::optional<uint32_t>& extent = extent_of[location.holder];
        if (!extent) {
          extent = extents_.size();
          extents_.push_back({network_.size_bytes(location.holder), index});
        }
        extents_[*extent].last = index;
        use.holder = *extent;
      }
    }
  }
}

void Schedule::ListOpenSizes() {
  for (Node& node : network_.nodes) {
    std::vector<Size>& sizes = open_sizes_.emplace_back();
    const auto note = [&](Size size) {
      if (size.open()) sizes.push_back(size);
      return size;
    };
    ReplaceSizes(node, note);
    for (const auto* tensors : {&node.inputs, &node.outputs}) {
      for (const TensorId id : *tensors) {
        std::ranges::for_each(network_[id].open_dims, note);
        std::ranges::for_each(network_[id].open_elements, note);
      }
    }
    std::ranges::sort(sizes, {}, &Size::symbol);
    sizes.erase(std::ranges::unique(sizes, {}, &Size::symbol).begin(), sizes.end());
  }
}

int Schedule::ThreadsFor(const Valuation& valuation, const Target& target) const {
  // The time is taken to grow as the tensors do.
  double sample_bytes = 1;
  double bound_bytes = 1;
  for (const Extent& extent : extents_) {
    sample_bytes += static_cast<double>(extent.size_bytes.sample());
    bound_bytes += static_cast<double>(valuation(extent.size_bytes));
  }
  for (const TensorId id : network_.outputs) {
    sample_bytes += static_cast<double>(network_[id].shape.elements());
    bound_bytes += static_cast<double>(valuation.ShapeOf(network_[id]).elements());
  }
  return sample_ns_ * bound_bytes / sample_bytes < target.min_threaded_ns ? 1 : target.threads;
}

Result<std::shared_ptr<const PreparedKernel>> Schedule::BindKernel(size_t index,
                                                                   const Valuation& valuation,
                                                                   const Target& target,
                                                                   int threads) const {
  Node node = network_.nodes[index];
  ReplaceSizes(node, std::cref(valuation));
  if (auto* const flow = node.as<ControlFlow>()) {
    for (size_t i = 0; i < flow->programs.size(); ++i) {
      NND_ASSIGN(Program callee, std::exchange(flow->schedules[i], {})->Bind(valuation, target));
      flow->programs[i] = std::make_shared<const Program>(std::move(callee));
    }
  }
  Network bound;
  Target own = target;
  own.threads = threads;
  KernelRequest request{bound, node, own};
  const Use* use = &uses_[first_uses_[index]];
  for (auto* tensors : {&node.inputs, &node.outputs}) {
    for (TensorId& id : *tensors) {
      id = bound.Add(valuation(network_[id]));
      request.exposed.push_back(use++->base >= Place::kFirstArgument);
    }
  }
  MadeKernel kernel = MakeKernel(request);
  if (!kernel.ok()) return (*labels_)[index].Blame(kernel.status());
  return std::shared_ptr<const PreparedKernel>(*std::move(kernel));
}

void Schedule::FindOverwritable(Program& program) const {
  program.overwritable.assign(network_.outputs.size(), Program::kNoInput);
  const uint32_t first_output = Place::kFirstArgument + program.input_count;
  std::vector<uint32_t> readers(first_output);
  for (const Use& use : uses_) {
    if (use.base < first_output) ++readers[use.base];
  }
  for (size_t index = 0; index < program.entries.size(); ++index) {
    const Node& node = network_.nodes[index];
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const Program::Entry& entry = program.entries[index];
      const std::optional<size_t> input = entry.kernel->MayOverwrite(output);
      if (!input) continue;
      const uint32_t from = uses_[entry.first_input + *input].base;
      const uint32_t to = uses_[entry.first_output + output].base;
      if (from < Place::kFirstArgument || from >= first_output || to < first_output) continue;
      // Each has to be a whole argument, and no view of one.
      if (readers[from] == 1 &&
          network_.inputs[from - Place::kFirstArgument] == node.inputs[*input] &&
          network_.outputs[to - first_output] == node.outputs[output]) {
        program.overwritable[to - first_output] = from - Place::kFirstArgument;
      }
    }
  }
}

Result<Program> Schedule::Bind(const Valuation& valuation, const Target& target,
                               const Earlier* earlier) const {
  Program program{.labels = labels_,
                  .input_count = network_.inputs.size(),
                  .threads = ThreadsFor(valuation, target)};
  for (const TensorId output : network_.outputs) {
    const Shape& shape = program.output_shapes.emplace_back(valuation.ShapeOf(network_[output]));
    program.output_bytes.push_back(SizeBytes(network_[output].type, shape));
  }
  // One for each extent, then one for the scratch of each kernel.
  std::vector<ArenaBlock> blocks;
  blocks.reserve(extents_.size() + network_.nodes.size());
  for (const Extent& extent : extents_) {
    blocks.push_back(
        {static_cast<uint64_t>(valuation(extent.size_bytes)), extent.first, extent.last});
  }
  const auto unchanged = [&](Size size) { return valuation(size) == earlier->valuation(size); };
  program.entries.resize(network_.nodes.size());
  for (uint32_t index = 0; index < program.entries.size(); ++index) {
    std::shared_ptr<const PreparedKernel>& kernel = program.entries[index].kernel;
    if (earlier != nullptr && earlier->program.threads == program.threads &&
        std::ranges::all_of(open_sizes_[index], unchanged)) {
      kernel = earlier->program.entries[index].kernel;
    } else {
      NND_TRY(target.Checkpoint());
      NND_ASSIGN(kernel, BindKernel(index, valuation, target, program.threads));
      const auto* convolution = network_.nodes[index].as<Convolution>();
      if (earlier == nullptr && convolution != nullptr) {
        UnmapPoolPages(convolution->filter.weights.source());
      }
    }
    blocks.push_back({kernel->scratch_bytes(), index, index});
    program.thread_scratch_bytes = std::max(
        program.thread_scratch_bytes, RoundUp(kernel->thread_scratch_bytes(), kTensorAlignment));
  }

  const uint64_t header_bytes = RoundUp(
      (Place::kFirstArgument + program.input_count + network_.outputs.size()) * sizeof(uintptr_t),
      kTensorAlignment);
  program.arena_bytes = header_bytes + PlanArena(blocks, program.threads) +
                        program.threads * program.thread_scratch_bytes;
  for (size_t index = 0; index < program.entries.size(); ++index) {
    Program::Entry& entry = program.entries[index];
    entry.scratch_offset = header_bytes + blocks[extents_.size() + index].offset;
    entry.first_input = first_uses_[index];
    entry.first_output = entry.first_input + network_.nodes[index].inputs.size();
  }
  program.places.reserve(uses_.size());
  for (const Use& use : uses_) {
    uintptr_t offset = valuation(use.offset);
    if (use.base == Place::kArena) offset += header_bytes + blocks[use.holder].offset;
    if (use.base == Place::kAbsolute && network_[use.holder].lifetime == Lifetime::kConstant) {
      const OpenOperand& constant = network_[use.holder];
      const Bytes& value = program.constants.emplace_back(
          constant.open_elements.empty() ? constant.value : valuation(constant).value);
      offset += reinterpret_cast<uintptr_t>(value.size() > 0 ? value.data()
                                                             : Tensor::Declared(constant).data);
    }
    program.places.push_back({use.base, offset});
  }
  FindOverwritable(program);
  return program;
}

}  // namespace nnd::tuned
