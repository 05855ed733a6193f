#include "core/memory/fence.h"

#include <linux/sync_file.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <vector>

#include "core/base/errors.h"
#include "core/base/timespec.h"

namespace nnd {
namespace {

constexpr uint32_t kFenceMagic = 0x4e4e4446;
constexpr uint64_t kFenceCheckNs = 20'000'000;

struct FenceMessage {
  uint32_t magic;
  Code code;
};

Status Failed(Code code) {
  return Fail(Name(code).empty() || code == Code::kIncomplete ? Code::kOpFailed : code,
              "the work behind a fence failed with {}", Name(code));
}

}  // namespace

Result<FencePair> CreateFence() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError(Code::kOpFailed, "cannot create a fence");
  }
  return FencePair{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

void SignalFence(UniqueFd signaller, Code code) {
  const FenceMessage message{kFenceMagic, code};
  send(signaller.get(), &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

Status PollFence(int fence) {
  pollfd entry{fence, POLLIN, 0};
  if (TEMP_FAILURE_RETRY(poll(&entry, 1, 0)) <= 0) return {Code::kIncomplete, {}};
  FenceMessage message{};
  const ssize_t count = recv(fence, &message, sizeof message, MSG_PEEK | MSG_DONTWAIT);
  if (count == sizeof message && message.magic == kFenceMagic) {
    return message.code == Code::kOk ? Status() : Failed(message.code);
  }
  if (count == 0 || (entry.revents & POLLIN) == 0) {
    return Fail(Code::kDeadObject, "a fence lost its signaller before it opened");
  }
  sync_file_info info{};
  if (count < 0 && ioctl(fence, SYNC_IOC_FILE_INFO, &info) == 0 && info.status < 0) {
    return Failed(Code::kOpFailed);
  }
  return {};
}

Status WaitForFences(std::span<const int> fences, Deadline deadline, ExecutionControl* control) {
  std::vector<pollfd> closed;
  for (const int fence : fences) closed.push_back({fence, POLLIN, 0});
  while (true) {
    for (size_t i = closed.size(); i-- > 0;) {
      Status status = PollFence(closed[i].fd);
      if (status.code() == Code::kIncomplete) continue;
      NND_TRY(std::move(status));
      closed.erase(closed.begin() + static_cast<ptrdiff_t>(i));
    }
    if (closed.empty()) return {};
    if (control != nullptr) NND_TRY(control->Checkpoint());
    if (deadline.passed()) {
      return Fail(Code::kMissedDeadlineTransient, "the deadline passed before the fences opened");
    }
    const uint64_t wait_ns =
        std::min(deadline.remaining_ns(), control != nullptr ? kFenceCheckNs : Deadline::kNever);
    const timespec timeout = ToTimespec(wait_ns);
    ppoll(closed.data(), closed.size(), &timeout, nullptr);
  }
}

Status OpenFences(Request& request) {
  if (!request.wait_fences.empty()) {
    NND_TRY(WaitForFences(request.wait_fences, request.deadline, request.control));
    request.wait_fences = {};
  }
  if (request.timeout_after_fences_ns != 0) {
    request.deadline = request.deadline.OrEarlier(Deadline::After(request.timeout_after_fences_ns));
    request.timeout_after_fences_ns = 0;
  }
  return {};
}

}  // namespace nnd
