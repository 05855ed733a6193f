// Lets XNNPACK run on a Team, so that the process has one pool of threads.
#pragma once

#include <pthreadpool.h>

#include "cpu_backend/tuned/runtime/team.h"

namespace nnd::tuned {

/// One operator's loan of a Team, made under the operator's lock.
struct XnnpackThreads {
  XnnpackThreads(Team& lender, double ns) : team(lender), total_ns(ns) {
    team.set_holds_lock(true);
  }
  XnnpackThreads(const XnnpackThreads&) = delete;
  XnnpackThreads& operator=(const XnnpackThreads&) = delete;
  ~XnnpackThreads() { team.set_holds_lock(false); }

  Team& team;
  double total_ns;  ///< A rough time for the whole operator.

  /// What XNNPACK takes as its thread pool. Valid as long as this object.
  pthreadpool_t handle();
};

}  // namespace nnd::tuned
