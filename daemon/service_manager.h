// What the daemon and systemd say to each other. Without systemd, none of it does anything.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>

#include "nnd/unique_fd.h"

namespace nnd::daemon {

/// The listening Unix socket of this type that was passed in LISTEN_FDS, if any. Call it once.
UniqueFd TakeActivatedSocket(int type);

/// Sends lines such as "READY=1".
void NotifyServiceManager(const std::string& state);

/// How often "WATCHDOG=1" is expected; 0 for never.
uint64_t WatchdogIntervalNs();

/// Sends the log to stderr: with levels as the journal reads them if it is there, and with
/// times otherwise.
void SetUpLogging();

}  // namespace nnd::daemon
