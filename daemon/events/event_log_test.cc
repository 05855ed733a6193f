#include "daemon/events/event_log.h"

#include <gtest/gtest.h>

namespace nnd::daemon {
namespace {

TEST(EventLogTest, OneUsersFloodLeavesAnothersEvents) {
  EventLog log;
  log.Error({.uid = 1}, "Compile", {Code::kBadData, "rare"});
  for (int i = 0; i < 1000; ++i)
    log.Error({.uid = 2}, "Compile", {Code::kBadData, std::to_string(i)});
  const std::vector<ipc::WireEvent> events = log.Recent();
  ASSERT_EQ(events.size(), EventLog::kMaxEvents);
  EXPECT_EQ(events.front().message, "rare");
  EXPECT_EQ(events.back().message, "999");
}

}  // namespace
}  // namespace nnd::daemon
