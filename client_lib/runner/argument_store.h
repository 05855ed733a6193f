// Where a runner's inputs, outputs and state of fixed shape lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client_lib/runner/output_block.h"
#include "nnd/loaded_model.h"

namespace nnd {

/// Lays arguments out in memory that devices use in place, and binds them to an execution. Indices
/// are those of the model's ports, and are not checked. nnd/runner.h describes the setters.
class ArgumentStore {
 public:
  /// Both must outlive it.
  ArgumentStore(const LoadedModel& model, Execution& execution);

  Status SetInput(size_t index, const ArrayView& array);
  Status SetInputs(std::span<const ArrayView> arrays);
  Result<std::span<std::byte>> InputBytes(size_t index, const Shape& given);
  Status SetInput(size_t index, const MemoryRegion& memory, const Shape& given);
  Status SetOutput(size_t index, std::optional<MemoryRegion> memory);
  void ResetState() { state_is_set_ = false; }

  /// Makes the execution ready to run. The results of the last run end here.
  Status Bind();
  /// After kOutputInsufficientSize: makes room, or says why there can be none.
  Status GrowOutputs(Status insufficient);
  /// Gives up the memory that a stuck driver may yet write to. Returns whether that was all of it.
  bool AbandonOutputs();
  /// After a run that succeeded: notes its results, and advances the state.
  void Accept();

  /// The first dimension of the first input, or else 1.
  int64_t batch() const {
    return !input_ports_.empty() && inputs_[0].shape.rank() > 0 ? inputs_[0].shape[0] : 1;
  }

  std::span<const ArrayView> results() const { return results_; }
  std::shared_ptr<const Loan> Lend(size_t index);

 private:
  /// Where an argument lies in `memory_`, or in an OutputBlock, unless it is `elsewhere`.
  struct Region {
    uint64_t offset = 0;
    uint64_t capacity = 0;
    uint64_t size_bytes = 0;
    Shape shape = Shape::UnknownRank();  ///< Of an input, once it is set.
    bool in_block = false;
    /// The caller's memory, or where an earlier run left what `loan` holds.
    std::optional<MemoryRegion> elsewhere;
    std::shared_ptr<const Loan> loan;
  };

  Result<Shape> InputShape(size_t index, ElementType type, const Shape& given) const;
  Result<Shape> CheckArray(size_t index, const ArrayView& array) const;
  /// Whether `array` is an unchanged loan, which the input is then read from.
  bool UseOriginal(size_t index, const ArrayView& array, const Shape& shape);
  Status CopyIn(size_t index, const ArrayView& array, const Shape& shape);
  Result<std::span<std::byte>> Reserve(size_t index, const Shape& shape);
  void LeaveParentsMemory();
  /// Puts a block that may be written first.
  Status ChooseBlock();
  void Resize(Region& region, uint64_t size_bytes);
  const Memory& MemoryOf(const Region& region) const;
  std::span<std::byte> BytesOf(const Region& region) const;
  Status LayOut();
  Status LoadInitialState();
  Status CheckOverlaps() const;
  Status BindAll();

  const LoadedModel& model_;
  const std::span<const Port> input_ports_;
  const std::span<const Port> output_ports_;
  Execution& execution_;
  std::optional<Memory> memory_;
  /// The most recently used first.
  std::vector<std::unique_ptr<OutputBlock>> blocks_;
  uint64_t block_bytes_ = 0;
  uint64_t touched_bytes_ = 0;  ///< The most that one run wrote to them.
  size_t sparse_runs_ = 0;
  std::vector<Region> inputs_;
  std::vector<Region> outputs_;
  /// For SetInputs, which then need not allocate.
  std::vector<std::pair<size_t, Shape>> incoming_;
  std::vector<ArrayView> results_;
  /// Keeps `results_` mapped while the arguments are laid out anew.
  std::vector<Memory> results_memory_;
  uint32_t fork_generation_ = 0;
  bool laid_out_ = false;
  bool bound_ = false;
  bool state_is_set_ = false;
};

}  // namespace nnd
