#include "client_lib/runner/argument_store.h"

#include <unistd.h>

#include <algorithm>

#include "client_lib/array/array.h"
#include "core/base/errors.h"
#include "core/ipc/caller/fork.h"
#include "core/memory/buffer.h"

namespace nnd {
namespace {

// The first guess for an output of unknown shape. Pages that are never touched cost nothing.
constexpr uint64_t kFirstOutputBytes = 64 << 10;
// The most that is set aside on the word of the model's file.
constexpr uint64_t kMaxGuessBytes = 64 << 20;
// Enough for outputs that are fed back once, and others that are fed back at every run.
constexpr size_t kMaxBlocks = 4;
// Blocks are traded for untouched ones once so many runs in a row have left most of their pages
// unused, as the tokens after a prompt do.
constexpr size_t kMaxSparseRuns = 16;
constexpr uint64_t kMinSurplusBytes = 4 << 20;

const Subgraph& MainOf(const LoadedModel& model) {
  return model.compilation().model().graph().main();
}

uint64_t FirstSize(const Operand& operand, uint64_t if_unknown) {
  return operand.shape.known() ? SizeBytes(operand.type, operand.shape) : if_unknown;
}

/// Empty for device memory.
std::span<std::byte> BytesIn(const MemoryRegion& region) {
  return region.memory.bytes().subspan(region.offset, region.size_bytes);
}

bool Overlap(const MemoryRegion& a, const MemoryRegion& b) {
  return &a.memory.impl() == &b.memory.impl() && a.offset < b.offset + b.size_bytes &&
         b.offset < a.offset + a.size_bytes;
}

}  // namespace

ArgumentStore::ArgumentStore(const LoadedModel& model, Execution& execution)
    : model_(model),
      input_ports_(model.inputs()),
      output_ports_(model.outputs()),
      execution_(execution) {
  const Subgraph& main = MainOf(model_);
  for (size_t i = 0; i < input_ports_.size() + model.initial_state().size(); ++i) {
    inputs_.push_back({.size_bytes = FirstSize(main.input(i), 0)});
  }
  const std::span<const Port> ports = output_ports_;
  for (size_t i = 0; i < ports.size() + model.initial_state().size(); ++i) {
    const Operand& operand = main.output(i);
    const bool expected = i < ports.size() && ports[i].shape.known();
    const uint64_t guess = expected ? SizeBytes(operand.type, ports[i].shape) : 0;
    outputs_.push_back(
        {.size_bytes = FirstSize(operand, std::clamp(guess, kFirstOutputBytes, kMaxGuessBytes))});
  }
}

Result<Shape> ArgumentStore::InputShape(size_t index, ElementType type, const Shape& given) const {
  const Port& port = input_ports_[index];
  if (type != port.type || !given.CompatibleWith(port.shape)) {
    return BadData("input {} ('{}') is {}, expected {}", index, port.name, Describe(type, given),
                   Describe(port.type, port.shape));
  }
  // The last shape has been checked.
  if (given.has_rank() && given == inputs_[index].shape) return given;
  const Shape shape = given.FilledFrom(port.shape);
  if (const Status status = Shape::Checked(shape.dims()).status(); !status.ok()) {
    return status.Within(fmt::format("input {} ('{}')", index, port.name));
  }
  if (shape.known()) return shape;
  return BadData("input {} ('{}') needs its whole shape, since the model leaves {} open", index,
                 port.name, ToString(port.shape));
}

Result<std::span<std::byte>> ArgumentStore::Reserve(size_t index, const Shape& shape) {
  Region& region = inputs_[index];
  LeaveParentsMemory();
  if (shape == region.shape && laid_out_ && !region.elsewhere) return BytesOf(region);

  Region before = std::exchange(region, {.offset = region.offset, .capacity = region.capacity});
  Resize(region, ElementBytes(input_ports_[index].type) * static_cast<uint64_t>(shape.elements()));
  if (const Status status = LayOut(); !status.ok()) {
    region = std::move(before);
    return status;
  }
  region.shape = shape;
  return BytesOf(region);
}

Result<std::span<std::byte>> ArgumentStore::InputBytes(size_t index, const Shape& given) {
  NND_ASSIGN(const Shape shape, InputShape(index, input_ports_[index].type, given));
  return Reserve(index, shape);
}

Result<Shape> ArgumentStore::CheckArray(size_t index, const ArrayView& array) const {
  NND_ASSIGN(const Shape shape, InputShape(index, array.type, array.shape));
  if (const uint64_t needed = ElementBytes(array.type) * static_cast<uint64_t>(shape.elements());
      array.bytes.size() != needed) {
    return BadData("input {} ('{}') has {} bytes, but {} takes {}", index, input_ports_[index].name,
                   array.bytes.size(), Describe(array.type, shape), needed);
  }
  return shape;
}

bool ArgumentStore::UseOriginal(size_t index, const ArrayView& array, const Shape& shape) {
  std::optional<OutputBlock::Original> original = OutputBlock::FindOriginal(array.bytes);
  if (!original || original->region.offset % ElementBytes(array.type) != 0) return false;
  const auto holds = [&](const auto& block) { return block->holds(original->region.memory); };
  if (const auto used = std::ranges::find_if(blocks_, holds); used != blocks_.end()) {
    std::rotate(blocks_.begin(), used, used + 1);
  }
  Region& region = inputs_[index];
  Resize(region, 0);
  region.shape = shape;
  region.elsewhere = std::move(original->region);
  region.loan = std::move(original->loan);
  return true;
}

Status ArgumentStore::CopyIn(size_t index, const ArrayView& array, const Shape& shape) {
  NND_ASSIGN(const std::span<std::byte> bytes, Reserve(index, shape));
  // With libstdc++ 12, std::ranges::copy would move constant bytes one at a time.
  std::copy(array.bytes.begin(), array.bytes.end(), bytes.begin());
  return {};
}

Status ArgumentStore::SetInput(size_t index, const ArrayView& array) {
  NND_ASSIGN(const Shape shape, CheckArray(index, array));
  return UseOriginal(index, array, shape) ? Status() : CopyIn(index, array, shape);
}

Status ArgumentStore::SetInputs(std::span<const ArrayView> arrays) {
  incoming_.clear();
  for (size_t i = 0; i < arrays.size(); ++i) {
    NND_ASSIGN(const Shape shape, CheckArray(i, arrays[i]));
    incoming_.emplace_back(i, shape);
  }
  std::erase_if(incoming_, [&](const auto& input) {
    return UseOriginal(input.first, arrays[input.first], input.second);
  });
  // Those that outgrow their room are laid out together, and not each in turn.
  for (const auto& [index, shape] : incoming_) {
    if (arrays[index].bytes.size() <= inputs_[index].capacity) continue;
    inputs_[index].shape = Shape::UnknownRank();
    Resize(inputs_[index], arrays[index].bytes.size());
  }
  for (const auto& [index, shape] : incoming_) {
    Status status = CopyIn(index, arrays[index], shape);
    if (status.ok()) continue;
    // Otherwise one oversized input would fail every later call.
    for (Region& region : inputs_) {
      if (!region.shape.has_rank()) region.size_bytes = 0;
    }
    return status;
  }
  return {};
}

Status ArgumentStore::SetInput(size_t index, const MemoryRegion& memory, const Shape& given) {
  NND_ASSIGN(const Shape shape, InputShape(index, input_ports_[index].type, given));
  NND_TRY(execution_.SetInput(index, memory, shape));
  Region& region = inputs_[index];
  Resize(region, 0);
  region.shape = shape;
  region.elsewhere = memory;
  region.loan.reset();
  return {};
}

Status ArgumentStore::SetOutput(size_t index, std::optional<MemoryRegion> memory) {
  if (memory) NND_TRY(execution_.SetOutput(index, *memory));
  outputs_[index].elsewhere = std::move(memory);
  bound_ = false;
  return {};
}

Status ArgumentStore::Bind() {
  results_.clear();
  results_memory_.clear();
  LeaveParentsMemory();
  if (!state_is_set_) NND_TRY(LoadInitialState());
  // One that is lent may be an input still. Those that take turns are each idle in one of a few
  // runs.
  if (sparse_runs_ >= kMaxSparseRuns) {
    std::erase_if(blocks_, [](const auto& block) { return block->idle(); });
    if (sparse_runs_ > kMaxSparseRuns + kMaxBlocks) touched_bytes_ = 0;
    bound_ = false;
  }
  if (!blocks_.empty() && !blocks_.front()->idle()) bound_ = false;
  return bound_ ? Status() : BindAll();
}

void ArgumentStore::Accept() {
  const std::span<const OutputShape> shapes = execution_.output_shapes();
  results_memory_.push_back(*memory_);
  if (block_bytes_ > 0) results_memory_.push_back(blocks_.front()->memory());
  uint64_t used_bytes = 0;
  for (size_t i = 0; i < output_ports_.size(); ++i) {
    const Region& region = outputs_[i];
    if (region.elsewhere) results_memory_.push_back(region.elsewhere->memory);
    const std::span<std::byte> room =
        region.elsewhere ? BytesIn(*region.elsewhere) : BytesOf(region);
    const ElementType type = output_ports_[i].type;
    const size_t size_bytes = ElementBytes(type) * static_cast<size_t>(shapes[i].shape.elements());
    results_.push_back({type, shapes[i].shape, room.first(std::min(size_bytes, room.size()))});
    if (region.in_block && !region.elsewhere) used_bytes += size_bytes;
  }
  touched_bytes_ = std::max(touched_bytes_, used_bytes);
  sparse_runs_ = touched_bytes_ > 4 * used_bytes + kMinSurplusBytes ? sparse_runs_ + 1 : 0;
  // Each output of the state becomes the next input by trading places with it.
  for (size_t back = 1; back <= outputs_.size() - output_ports_.size(); ++back) {
    Region& input = inputs_[inputs_.size() - back];
    Region& output = outputs_[outputs_.size() - back];
    std::swap(input.offset, output.offset);
    std::swap(input.capacity, output.capacity);
    bound_ = false;
  }
}

std::shared_ptr<const Loan> ArgumentStore::Lend(size_t index) {
  const std::span<const std::byte> bytes = results_[index].bytes;
  if (bytes.size() < OutputBlock::kMinLoanBytes) return nullptr;
  // A child's blocks are still its parent's to write.
  if (fork_generation_ != ipc::ForkGeneration()) return nullptr;
  for (const std::unique_ptr<OutputBlock>& block : blocks_) {
    const std::span<std::byte> all = block->memory().bytes();
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(all.data());
    if (offset < all.size()) return block->Lend(offset, bytes.size());
  }
  return nullptr;
}

bool ArgumentStore::AbandonOutputs() {
  if (!blocks_.empty()) blocks_.erase(blocks_.begin());
  laid_out_ = bound_ = false;
  return std::ranges::none_of(outputs_, [](const Region& r) { return r.elsewhere.has_value(); });
}

Status ArgumentStore::ChooseBlock() {
  const auto useless = [&](const auto& block) {
    return block->idle() && block->memory().bytes().size() < block_bytes_;
  };
  std::erase_if(blocks_, useless);
  const auto idle = std::ranges::find_if(blocks_, &OutputBlock::idle);
  if (idle != blocks_.end() && (*idle)->memory().bytes().size() >= block_bytes_) {
    std::rotate(blocks_.begin(), idle, idle + 1);
    return {};
  }
  if (blocks_.size() == kMaxBlocks) blocks_.pop_back();
  NND_ASSIGN(std::unique_ptr<OutputBlock> block, OutputBlock::Create(block_bytes_));
  blocks_.insert(blocks_.begin(), std::move(block));
  return {};
}

void ArgumentStore::LeaveParentsMemory() {
  if (fork_generation_ == ipc::ForkGeneration()) return;
  fork_generation_ = ipc::ForkGeneration();
  blocks_.clear();
  laid_out_ = bound_ = false;
}

void ArgumentStore::Resize(Region& region, uint64_t size_bytes) {
  region.size_bytes = size_bytes;
  bound_ = false;
  if (size_bytes > region.capacity) laid_out_ = false;
}

const Memory& ArgumentStore::MemoryOf(const Region& region) const {
  return region.in_block ? blocks_.front()->memory() : *memory_;
}

std::span<std::byte> ArgumentStore::BytesOf(const Region& region) const {
  return MemoryOf(region).bytes().subspan(region.offset, region.size_bytes);
}

Status ArgumentStore::LayOut() {
  if (laid_out_) return {};
  std::vector<Region> inputs = inputs_;
  std::vector<Region> outputs = outputs_;
  for (size_t i = 0; i < output_ports_.size(); ++i) {
    outputs[i].in_block = outputs[i].size_bytes >= kFirstOutputBytes;
  }
  uint64_t total_bytes = kTensorAlignment;
  uint64_t block_bytes = 0;
  for (std::vector<Region>* slots : {&inputs, &outputs}) {
    for (Region& region : *slots) {
      if (region.size_bytes > region.capacity) {
        region.capacity = std::max(region.size_bytes, 2 * region.capacity);
      }
      region.capacity = RoundUp(std::max<uint64_t>(region.capacity, 1),
                                region.in_block ? getpagesize() : kTensorAlignment);
      uint64_t& end = region.in_block ? block_bytes : total_bytes;
      region.offset = end;
      if (__builtin_add_overflow(end, region.capacity, &end)) {
        return Fail(Code::kOutOfMemory, "the inputs and outputs are too large");
      }
    }
  }
  NND_ASSIGN(Memory memory, Memory::Allocate(total_bytes));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs_[i].shape.has_rank() || inputs_[i].elsewhere) continue;
    const std::span<std::byte> bytes = BytesOf(inputs_[i]);
    std::copy(bytes.begin(), bytes.end(), memory.bytes().data() + inputs[i].offset);
  }
  // Element by element, since callers hold references to slots.
  std::ranges::copy(inputs, inputs_.begin());
  std::ranges::copy(outputs, outputs_.begin());
  memory_ = std::move(memory);
  block_bytes_ = block_bytes;
  laid_out_ = true;
  bound_ = false;
  return {};
}

Status ArgumentStore::LoadInitialState() {
  const std::span<const Bytes> values = model_.initial_state();
  const size_t first = inputs_.size() - values.size();
  for (size_t i = 0; i < values.size(); ++i) {
    inputs_[first + i].shape = Shape::UnknownRank();
    Resize(inputs_[first + i], values[i].size());
  }
  NND_TRY(LayOut());
  for (size_t i = 0; i < values.size(); ++i) {
    inputs_[first + i].shape = MainOf(model_).input(first + i).shape;
    std::copy_n(values[i].data(), values[i].size(), BytesOf(inputs_[first + i]).begin());
  }
  state_is_set_ = true;
  return {};
}

Status ArgumentStore::CheckOverlaps() const {
  for (size_t i = 0; i < output_ports_.size(); ++i) {
    const Region& output = outputs_[i];
    const auto overlaps = [&](const Region& other) {
      return &other != &output && other.elsewhere && Overlap(*output.elsewhere, *other.elsewhere);
    };
    if (output.elsewhere &&
        (std::ranges::any_of(inputs_, overlaps) || std::ranges::any_of(outputs_, overlaps))) {
      return BadData("output {} ('{}') overlaps another argument", i, output_ports_[i].name);
    }
  }
  return {};
}

Status ArgumentStore::BindAll() {
  NND_TRY(CheckOverlaps());
  NND_TRY(LayOut());
  if (block_bytes_ > 0) NND_TRY(ChooseBlock());
  const auto where = [&](const Region& region) {
    if (region.elsewhere) return *region.elsewhere;
    return MemoryRegion{MemoryOf(region), region.offset, region.size_bytes};
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Region& region = inputs_[i];
    if (!region.shape.has_rank()) {
      return BadData("input {} ('{}') is not set", i, input_ports_[i].name);
    }
    NND_TRY(execution_.SetInput(i, where(region), region.shape));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    NND_TRY(execution_.SetOutput(i, where(outputs_[i])));
  }
  bound_ = true;
  return {};
}

Status ArgumentStore::GrowOutputs(Status insufficient) {
  const std::vector<Region> before = outputs_;
  const std::span<const OutputShape> shapes = execution_.output_shapes();
  for (size_t i = 0; i < std::min(shapes.size(), outputs_.size()); ++i) {
    const Operand& operand = MainOf(model_).output(i);
    if (shapes[i].sufficient || operand.shape.known()) continue;
    Region& region = outputs_[i];
    if (region.elsewhere) {
      outputs_ = before;
      return Fail(Code::kOutputInsufficientSize,
                  "output {} ('{}') is {}, too large for its {} bytes", i, output_ports_[i].name,
                  Describe(output_ports_[i].type, shapes[i].shape),
                  before[i].elsewhere->size_bytes);
    }
    // Doubling at least ensures progress, and spares a growing sequence a second run each time.
    const uint64_t needed = shapes[i].shape.known() ? SizeBytes(operand.type, shapes[i].shape) : 0;
    Resize(region, std::max(needed, 2 * region.size_bytes));
  }
  if (bound_) return insufficient;
  Status status = BindAll();
  if (!status.ok()) {
    outputs_ = before;
    laid_out_ = false;
  }
  return status;
}

}  // namespace nnd
