// Fences are pollable descriptors. Any kind (sync_file, eventfd, pipe) opens by becoming readable.
// Ours are socket pairs that carry one status; end of file there means that the signaller died.
#pragma once

#include <span>

#include "nnd/request.h"
#include "nnd/unique_fd.h"

namespace nnd {

/// The most fences that one execution waits for.
inline constexpr size_t kMaxWaitFences = 128;

struct FencePair {
  UniqueFd fence;
  UniqueFd signaller;
};

Result<FencePair> CreateFence();

/// Opens the fence with `code`. Never blocks.
void SignalFence(UniqueFd signaller, Code code);

/// Without blocking or consuming anything: kIncomplete while the fence is closed, then its status.
Status PollFence(int fence);

/// Blocks until all of `fences` have opened, one has failed, `deadline` passes, or `control` (which
/// may be null) reports an error.
Status WaitForFences(std::span<const int> fences, Deadline deadline, ExecutionControl* control);

/// Waits for the request's fences, then removes them and folds the limit that follows them into its
/// deadline.
Status OpenFences(Request& request);

}  // namespace nnd
