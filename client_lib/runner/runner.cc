#include "client_lib/runner/runner.h"

#include <unistd.h>

#include <algorithm>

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

const Subgraph& MainOf(const LoadedModel& model) {
  return model.compilation().model().graph().main();
}

uint64_t FirstSize(const Operand& operand, uint64_t if_unknown) {
  return operand.shape.known() ? SizeBytes(operand.type, operand.shape) : if_unknown;
}

}  // namespace

Runner::Runner(std::shared_ptr<const LoadedModel> model, ExecutionOptions options)
    : model_(std::move(model)), execution_(model_->compilation(), std::move(options)) {
  execution_.options().loop_timeout_ns = kNoLoopTimeout;
  const Subgraph& main = MainOf(*model_);
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    inputs_.push_back({.size_bytes = FirstSize(main.input(i), 0)});
  }
  const std::vector<Port>& ports = model_->ports().outputs;
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    const Operand& operand = main.output(i);
    const bool expected = i < ports.size() && ports[i].shape.known();
    const uint64_t guess = expected ? SizeBytes(operand.type, ports[i].shape) : 0;
    outputs_.push_back(
        {.size_bytes = FirstSize(operand, std::clamp(guess, kFirstOutputBytes, kMaxGuessBytes))});
  }
}

Status Runner::CheckInput(size_t index, ElementType type, const Shape& shape) const {
  const std::vector<Port>& ports = model_->ports().inputs;
  if (index >= ports.size()) return BadData("there is no input {} of {}", index, ports.size());
  const Port& port = ports[index];
  if (type == port.type && shape.known() && shape.CompatibleWith(port.shape)) return {};
  return BadData("input {} ('{}') is {}, expected {}", index, port.name, Describe(type, shape),
                 Describe(port.type, port.shape));
}

Result<std::span<std::byte>> Runner::InputBytes(size_t index, ElementType type,
                                                const Shape& shape) {
  NND_TRY(CheckInput(index, type, shape));
  Region& region = inputs_[index];
  LeaveParentsMemory();
  if (shape == region.shape && laid_out_ && !region.original) return BytesOf(region);

  region.original.reset();
  NND_TRY(Shape::Checked(shape.dims()).status());
  region.shape = Shape::UnknownRank();
  Resize(region, ElementBytes(type) * static_cast<uint64_t>(shape.elements()));
  if (const Status status = LayOut(); !status.ok()) {
    // Otherwise one oversized input would fail every later call.
    region.size_bytes = 0;
    return status;
  }
  region.shape = shape;
  return BytesOf(region);
}

Status Runner::SetInput(size_t index, const ArrayView& array) {
  if (const Result<Shape> shape = Shape::Checked(array.shape.dims());
      shape.ok() && array.shape.known() &&
      array.bytes.size() != ElementBytes(array.type) * static_cast<uint64_t>(shape->elements())) {
    return BadData("input {} has {} bytes, which is not the size of {}", index, array.bytes.size(),
                   Describe(array.type, array.shape));
  }
  if (auto original = OutputBlock::FindOriginal(array.bytes);
      original && original->region.offset % ElementBytes(array.type) == 0) {
    NND_TRY(CheckInput(index, array.type, array.shape));
    const auto holds = [&](const auto& block) { return block->holds(original->region.memory); };
    if (const auto used = std::ranges::find_if(blocks_, holds); used != blocks_.end()) {
      std::rotate(blocks_.begin(), used, used + 1);
    }
    Region& region = inputs_[index];
    Resize(region, 0);
    region.shape = array.shape;
    region.original = std::move(original);
    return {};
  }
  NND_ASSIGN(const std::span<std::byte> bytes, InputBytes(index, array.type, array.shape));
  // With libstdc++ 12, std::ranges::copy would move constant bytes one at a time.
  std::copy(array.bytes.begin(), array.bytes.end(), bytes.begin());
  return {};
}

Status Runner::SetInputs(std::span<const ArrayView> arrays) {
  if (const size_t expected = model_->ports().inputs.size(); arrays.size() != expected) {
    return BadData("there are {} inputs, expected {}", arrays.size(), expected);
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (OutputBlock::FindOriginal(arrays[i].bytes)) continue;
    inputs_[i].shape = Shape::UnknownRank();
    Resize(inputs_[i], arrays[i].bytes.size());
  }
  for (size_t i = 0; i < arrays.size(); ++i) NND_TRY(SetInput(i, arrays[i]));
  return {};
}

Status Runner::Run() {
  LeaveParentsMemory();
  if (!state_is_set_) NND_TRY(LoadInitialState());
  if (!blocks_.empty() && !blocks_.front()->idle()) bound_ = false;
  bool may_retry = model_->compilation().options().devices.empty();
  while (true) {
    if (!bound_) NND_TRY(Bind());
    Status status = execution_.Compute();
    if (status.ok()) break;
    if (execution_.outputs_abandoned()) {
      AbandonMemory();
      // The driver is now known to have hung, so the CPU takes over.
      const bool wanted = !IsMissedDeadline(status.code()) && status.code() != Code::kCancelled;
      if (wanted && std::exchange(may_retry, false)) continue;
    }
    if (status.code() != Code::kOutputInsufficientSize) return status;
    NND_TRY(GrowOutputs(std::move(status)));
  }
  AdvanceState();
  return {};
}

ArrayView Runner::output(size_t index) const {
  const ElementType type = model_->ports().outputs[index].type;
  const Shape& shape = execution_.output_shapes()[index].shape;
  const size_t size_bytes = ElementBytes(type) * static_cast<size_t>(shape.elements());
  return {type, shape, BytesOf(outputs_[index]).first(size_bytes)};
}

std::shared_ptr<const Loan> Runner::LendOutput(size_t index) {
  const Region& region = outputs_[index];
  return region.in_block ? blocks_.front()->Lend(region.offset, output(index).bytes.size()) : nullptr;
}

void Runner::AbandonMemory() {
  if (!blocks_.empty()) blocks_.erase(blocks_.begin());
  laid_out_ = bound_ = false;
}

Status Runner::ChooseBlock() {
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

void Runner::LeaveParentsMemory() {
  if (fork_generation_ == ipc::ForkGeneration()) return;
  fork_generation_ = ipc::ForkGeneration();
  blocks_.clear();
  laid_out_ = bound_ = false;
}

void Runner::Resize(Region& region, uint64_t size_bytes) {
  region.size_bytes = size_bytes;
  bound_ = false;
  if (size_bytes > region.capacity) laid_out_ = false;
}

std::span<std::byte> Runner::BytesOf(const Region& region) const {
  return (region.in_block ? blocks_.front()->memory() : *memory_).bytes().subspan(region.offset, region.size_bytes);
}

Status Runner::LayOut() {
  if (laid_out_) return {};
  std::vector<Region> inputs = inputs_;
  std::vector<Region> outputs = outputs_;
  for (size_t i = 0; i < model_->ports().outputs.size(); ++i) {
    // A first guess is not known to be large.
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
    if (!inputs_[i].shape.has_rank()) continue;
    std::ranges::copy(BytesOf(inputs_[i]), memory.bytes().begin() + inputs[i].offset);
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

Status Runner::LoadInitialState() {
  const std::span<const Bytes> values = model_->initial_state();
  const size_t first = inputs_.size() - values.size();
  for (size_t i = 0; i < values.size(); ++i) {
    inputs_[first + i].shape = Shape::UnknownRank();
    Resize(inputs_[first + i], values[i].size());
  }
  NND_TRY(LayOut());
  for (size_t i = 0; i < values.size(); ++i) {
    inputs_[first + i].shape = MainOf(*model_).input(first + i).shape;
    std::copy_n(values[i].data(), values[i].size(), BytesOf(inputs_[first + i]).begin());
  }
  state_is_set_ = true;
  return {};
}

Status Runner::Bind() {
  NND_TRY(LayOut());
  if (block_bytes_ > 0) NND_TRY(ChooseBlock());
  const auto where = [&](const Region& region) {
    if (region.original) return region.original->region;
    return MemoryRegion{region.in_block ? blocks_.front()->memory() : *memory_, region.offset,
                        region.size_bytes};
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Region& region = inputs_[i];
    if (!region.shape.has_rank()) {
      return BadData("input {} ('{}') is not set", i, model_->ports().inputs[i].name);
    }
    NND_TRY(execution_.SetInput(i, where(region), region.shape));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    NND_TRY(execution_.SetOutput(i, where(outputs_[i])));
  }
  bound_ = true;
  return {};
}

Status Runner::GrowOutputs(Status insufficient) {
  const std::vector<Region> before = outputs_;
  const std::span<const OutputShape> shapes = execution_.output_shapes();
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Operand& operand = MainOf(*model_).output(i);
    if (shapes[i].sufficient || operand.shape.known()) continue;
    Region& region = outputs_[i];
    // Doubling at least ensures progress, and spares a growing sequence a second run each time.
    const uint64_t needed = shapes[i].shape.known() ? SizeBytes(operand.type, shapes[i].shape) : 0;
    Resize(region, std::max(needed, 2 * region.size_bytes));
  }
  if (bound_) return insufficient;
  Status status = Bind();
  if (!status.ok()) {
    outputs_ = before;
    laid_out_ = false;
  }
  return status;
}

void Runner::AdvanceState() {
  // Each output becomes the next input by trading places with it.
  for (size_t back = 1; back <= model_->initial_state().size(); ++back) {
    Region& input = inputs_[inputs_.size() - back];
    Region& output = outputs_[outputs_.size() - back];
    std::swap(input.offset, output.offset);
    std::swap(input.capacity, output.capacity);
    bound_ = false;
  }
}

}  // namespace nnd
