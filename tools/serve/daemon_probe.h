#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "nnd/deadline.h"
#include "nnd/status.h"
#include "tools/serve/workers.h"

namespace nnd::serve {

/// Finds out whether the daemon answers, which an open connection to it does not show. It asks only
/// when it is asked, so that an idle daemon sleeps. Thread-safe.
class DaemonProbe {
 public:
  /// Inside the second that Kubernetes gives a probe by default.
  static constexpr uint64_t kPatienceNs = 800'000'000;
  /// The verdict on a daemon that takes longer.
  static Status Silence();

  using Answer = std::function<void(const Status&)>;

  /// Never blocks. Those who ask at the same time share one call to the daemon. Connecting can take
  /// longer than kPatienceNs, so the asker keeps that limit too.
  void Ask(Answer answer);

 private:
  void CallDaemon();

  std::mutex mutex_;
  std::vector<Answer> waiting_;
  Deadline overdue_;  // Of the call in progress.
  Workers caller_{1};
};

}  // namespace nnd::serve
