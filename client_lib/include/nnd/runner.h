#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>

#include "nnd/event.h"
#include "nnd/execution.h"
#include "nnd/loaded_model.h"

namespace nnd {
inline namespace api {

struct RunOptions {
  /// From the call, waits for events included; 0 is no limit. A stuck daemon is given up 0.5 s
  /// later. Loops have no other limit.
  uint64_t timeout_ns = 0;
  /// Once a stop is requested, from any thread, the run ends with kCancelled within about 50 ms.
  std::stop_token stop;
};

/// Runs a LoadedModel, and holds one set of its inputs, outputs and state. Once shapes have
/// settled, Run allocates nothing.
///
/// Threads: one at a time. Between Start and the run's end, all but Wait fails with kBadState.
/// Errors: they leave the runner usable, and its inputs and state as they were.
/// Fork: a child takes its own copy of the inputs and the state, as they are when it first uses the
///   runner. A runner that had been started is of no use there, and fails with kDeadObject.
class Runner {
 public:
  explicit Runner(const LoadedModel& model);
  Runner(Runner&&) noexcept;
  Runner& operator=(Runner&&) noexcept;
  /// Cancels a run that has been started, and waits for that.
  ~Runner();

  const LoadedModel& model() const;

  /// Takes the value of `array`, which then serves every run until it is replaced. What its shape
  /// leaves unknown is taken from the port.
  Status SetInput(PortKey input, const ArrayView& array);
  /// Sets every input, in order. If memory runs out, they all have to be set again.
  Status SetInputs(std::span<const ArrayView> arrays);
  /// The runner's own storage for an input, to fill before any other call.
  Result<std::span<std::byte>> InputBytes(PortKey input, const Shape& shape = Shape::UnknownRank());

  /// Each run reads the input from `region`, which is exactly as long as the tensor.
  Status SetInput(PortKey input, const MemoryRegion& region,
                  const Shape& shape = Shape::UnknownRank());
  /// Each run writes the output to `region`, which overlaps no other argument. It is exactly as
  /// long as the tensor if the model fixes that. Otherwise a run for which it is too short fails
  /// with kOutputInsufficientSize.
  Status SetOutput(PortKey output, const MemoryRegion& region);
  /// Returns to the default: the output is in the runner's own memory, which grows to fit it.
  Status UnsetOutput(PortKey output);

  /// Blocks until the end, and advances the state. Starts no thread.
  Status Run(const RunOptions& options = {});

  /// The same on a thread of its own, once all of `dependencies` have happened. It fails if one of
  /// them did. Never blocks. The event has a fence, and tells only the code of an error.
  Result<Event> Start(std::span<const Event> dependencies = {}, const RunOptions& options = {});
  /// Blocks until the run that was last started has ended, and returns how.
  Status Wait();

  /// Of the last run, in the order of the ports; empty unless it has succeeded. Valid until the
  /// next run begins, so they may be set as inputs. One in device memory has no bytes.
  std::span<const ArrayView> outputs() const;
  Result<ArrayView> Output(PortKey output) const;
  /// The bytes of `outputs()[index]` as a private copy, which outlives later runs and the runner.
  /// It costs no copying, here or as an unchanged input of any runner. Null where the caller has to
  /// copy: if the output is small, is in the caller's Memory, or has been lent already.
  std::shared_ptr<std::byte> LendOutput(size_t index);

  /// Makes the next run start from the model's initial state.
  Status ResetState();
  /// How many positions, such as tokens, a state that grows holds; see LoadOptions::state_ties.
  Result<uint64_t> StateLength() const;
  /// Forgets all but the first `length` of those.
  Status TruncateState(uint64_t length);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace api
}  // namespace nnd
