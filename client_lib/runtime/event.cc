#include <fcntl.h>

#include "client_lib/runtime/event_impl.h"
#include "core/base/errors.h"

namespace nnd {

Status Event::Impl::Poll() const {
  if (foreign_) return PollFence(fence());
  if (happened_.load(std::memory_order_acquire) != 0) return status_;
  if (generation_ == ipc::ForkGeneration()) return {Code::kIncomplete, {}};
  return Fail(Code::kDeadObject, "the run belongs to the process that this one was forked from");
}

Status Event::Impl::Wait() const {
  if (const int fd = fence(); foreign_) return WaitForFences({&fd, 1}, {}, nullptr);
  if (generation_ == ipc::ForkGeneration()) happened_.wait(0);
  return Poll();
}

void Event::Impl::Signal(Status status) {
  status_ =
      status.code() == Code::kIncomplete ? OpFailed("{}", status.message()) : std::move(status);
  // The fence first, so that it is open for whoever has waited.
  if (fence_.signaller.valid()) SignalFence(std::move(fence_.signaller), status_.code());
  happened_.store(1);
  happened_.notify_all();
}

Result<Event> Event::FromFence(int fence) {
  if (fcntl(fence, F_GETFD) < 0) return BadData("{} is not an open descriptor", fence);
  NND_ASSIGN(UniqueFd duplicate, UniqueFd::Duplicate(fence));
  return Event(std::make_shared<Impl>(FencePair{.fence = std::move(duplicate)}));
}

Status Event::Wait() const { return impl_->Wait(); }

Result<UniqueFd> Event::DuplicateFence() const {
  if (impl_->fence() < 0) return BadData("only the event of a fenced run has a fence");
  return UniqueFd::Duplicate(impl_->fence());
}

}  // namespace nnd
