#include "client_lib/capi/boundary.h"
#include "client_lib/capi/handles.h"

using namespace nnd;
using namespace nnd::capi;

int ANeuralNetworksEvent_createFromSyncFenceFd(int sync_fence_fd, ANeuralNetworksEvent** event) {
  return Create(__func__, {}, event, [&] { return Event::FromFence(sync_fence_fd); });
}

int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* sync_fence_fd) {
  if (sync_fence_fd != nullptr) *sync_fence_fd = -1;
  return Call(__func__, {event, sync_fence_fd}, [&]() -> Status {
    NND_ASSIGN(UniqueFd fence, event->event.DuplicateFence());
    *sync_fence_fd = fence.Release();
    return {};
  });
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
  return Call(__func__, {event}, [&] { return AsRunResult(event->event.Wait()); });
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) {
  if (event == nullptr) return;
  Call(__func__, {}, [&] {
    static_cast<void>(event->event.Wait());
    return Status();
  });
  delete event;
}
