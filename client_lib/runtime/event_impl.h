#pragma once

#include <atomic>
#include <cstdint>

#include "core/ipc/caller/fork.h"
#include "core/memory/fence.h"
#include "nnd/event.h"

namespace nnd {

/// Either somebody else's fence, or the end of one of this process's runs. Thread-safe.
class Event::Impl {
 public:
  /// Without a signaller, `fence.fence` is somebody else's; without either, there is no fence.
  explicit Impl(FencePair fence = {})
      : fence_(std::move(fence)), foreign_(fence_.fence.valid() && !fence_.signaller.valid()) {}

  bool foreign() const { return foreign_; }
  /// -1 if there is none.
  int fence() const { return fence_.fence.get(); }

  /// kIncomplete until the event has happened, then its status. Never blocks.
  Status Poll() const;
  Status Wait() const;
  /// Requires: the event is not foreign, and has not happened.
  void Signal(Status status);

 private:
  FencePair fence_;
  const bool foreign_;
  const uint32_t generation_ = ipc::ForkGeneration();
  Status status_;
  std::atomic<uint32_t> happened_ = 0;  // Publishes status_.
};

}  // namespace nnd
