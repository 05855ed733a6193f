// Where a runner keeps the part of its state that grows.
#pragma once

#include <optional>
#include <vector>

#include "client_lib/runner/state_ties.h"
#include "nnd/execution.h"

namespace nnd {

/// A past that is appended to in place has one area, with spare room along its length. Any other
/// has two, which trade places at each run. A run writes nothing that counts, so a failed one loses
/// nothing.
class PastStore {
 public:
  /// Both must outlive it.
  PastStore(const PastLayout& layout, Execution& execution)
      : layout_(layout), execution_(execution) {}

  int64_t length() const { return length_; }
  void Reset();
  Status Truncate(uint64_t length);

  /// Makes the execution ready to run. A past that begins now takes `batch`.
  Status Bind(int64_t batch);
  /// After kOutputInsufficientSize: makes room, and returns whether any was lacking.
  Result<bool> Grow();
  /// Gives up the memory that a stuck driver may yet write to.
  void Abandon() { shared_ = true; }
  /// After a run that succeeded.
  Status Accept();
  /// After one that failed: gives back what Grow took, which may be what the quota refused.
  void Reject();

 private:
  /// One memory, with a place for each tensor.
  struct Area {
    std::vector<MemoryRegion> places;
    std::vector<Shape> shapes;
  };

  Result<Area> Allocate(std::vector<Shape> shapes) const;
  /// Moves to new memory that has `room` positions, or with nothing, the same shapes.
  Status Move(std::optional<int64_t> room);
  Status Begin(int64_t batch);
  int64_t room() const { return now_->shapes[0][*layout_.tensors[0].length_axis]; }

  const PastLayout& layout_;
  Execution& execution_;
  std::optional<Area> now_;
  std::optional<Area> next_;
  /// In place: the lengths of the sequences going in, and coming out.
  std::vector<int32_t> held_;
  std::vector<int32_t> lengths_;
  int64_t length_ = 0;
  int64_t accepted_room_ = 0;
  uint32_t fork_generation_ = 0;
  bool begun_ = false;
  bool shared_ = false;
  bool bound_ = false;
};

}  // namespace nnd
