#include "daemon/drivers/waker.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "core/base/errors.h"
#include "core/base/timespec.h"

namespace nnd::daemon {

Result<Waker> Waker::Create() {
  UniqueFd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event.valid()) return SystemError(Code::kOpFailed, "cannot create an eventfd");
  return Waker(std::move(event));
}

void Waker::Wake() const { eventfd_write(event_->get(), 1); }

void Waker::Wait(Deadline deadline, int fd, short events) const {
  pollfd entries[] = {{event_->get(), POLLIN, 0}, {fd, events, 0}};
  const timespec timeout = ToTimespec(deadline.remaining_ns());
  ppoll(entries, std::size(entries), deadline.never() ? nullptr : &timeout, nullptr);
  eventfd_t count = 0;
  eventfd_read(event_->get(), &count);
}

}  // namespace nnd::daemon
