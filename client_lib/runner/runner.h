// Runs a loaded model on host arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client_lib/runner/loaded_model.h"
#include "client_lib/runner/output_block.h"

namespace nnd {

/// Holds one set of inputs and outputs, and the model's state, in memory that devices use in place.
/// Once shapes have settled, a run allocates nothing. Serves one thread at a time. Indices are
/// those of `model().ports()`. A forked child takes its own copy of the inputs and the state, as
/// they are when it first uses the runner.
class Runner {
 public:
  /// Its loops have no timeout, whatever `options` say.
  explicit Runner(std::shared_ptr<const LoadedModel> model, ExecutionOptions options = {});

  const LoadedModel& model() const { return *model_; }
  /// For options and timing. Not for binding.
  Execution& execution() { return execution_; }

  /// Takes the value of `array`, which then serves every run until it is replaced. That is a copy,
  /// unless it is an unchanged loan of any runner. An error gives the type and shape that were
  /// expected and found.
  Status SetInput(size_t index, const ArrayView& array);
  /// The same without the copy: the caller fills the bytes before it calls this runner again.
  Result<std::span<std::byte>> InputBytes(size_t index, ElementType type, const Shape& shape);
  /// Sets every input, in order.
  Status SetInputs(std::span<const ArrayView> arrays);

  /// Runs, growing outputs until they fit, and advances the state. After an error the state and
  /// the inputs are as before, and the outputs are unspecified.
  Status Run();

  /// Of the last run, which must have succeeded. Valid until a non-const method is called.
  ArrayView output(size_t index) const;

  /// The same bytes for the caller to keep, or null if it has to copy them.
  std::shared_ptr<const Loan> LendOutput(size_t index);

  /// Makes the next run start from the model's initial state.
  void ResetState() { state_is_set_ = false; }

 private:
  /// Where an argument lies in `memory_`, or in an OutputBlock.
  struct Region {
    uint64_t offset = 0;
    uint64_t capacity = 0;
    uint64_t size_bytes = 0;
    Shape shape = Shape::UnknownRank();  ///< Of an input, once it is set.
    bool in_block = false;
    /// Of an input that is read where an earlier run left it.
    std::optional<OutputBlock::Original> original;
  };

  Status CheckInput(size_t index, ElementType type, const Shape& shape) const;
  void LeaveParentsMemory();
  void AbandonMemory();
  /// Puts a block that may be written first.
  Status ChooseBlock();
  void Resize(Region& region, uint64_t size_bytes);
  std::span<std::byte> BytesOf(const Region& region) const;
  Status LayOut();
  Status LoadInitialState();
  Status Bind();
  Status GrowOutputs(Status insufficient);
  void AdvanceState();

  std::shared_ptr<const LoadedModel> model_;
  Execution execution_;
  std::optional<Memory> memory_;
  /// The most recently used first.
  std::vector<std::unique_ptr<OutputBlock>> blocks_;
  uint64_t block_bytes_ = 0;
  std::vector<Region> inputs_;
  std::vector<Region> outputs_;
  uint32_t fork_generation_ = 0;
  bool laid_out_ = false;
  bool bound_ = false;
  bool state_is_set_ = false;
};

}  // namespace nnd
