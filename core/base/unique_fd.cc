#include "nnd/unique_fd.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/errors.h"

namespace nnd {

Result<UniqueFd> UniqueFd::Duplicate(int fd) {
  UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) return SystemError(Code::kBadData, "cannot duplicate the descriptor");
  return copy;
}

void UniqueFd::Reset(int fd) {
  if (valid()) close(fd_);
  fd_ = fd;
}

}  // namespace nnd
