#include "core/ipc/grpc_codes.h"

#include <gtest/gtest.h>

namespace nnd::ipc {
namespace {

TEST(PeerStatusTest, APeerThatCancelsHasGoneSoTheWorkMayFallBack) {
  EXPECT_EQ(PeerStatus(Code::kCancelled, "").code(), Code::kDeadObject);
  EXPECT_EQ(PeerStatus(Code::kBadData, "").code(), Code::kBadData);
  EXPECT_EQ(PeerStatus(Code::kIncomplete, "").code(), Code::kOpFailed);
}

}  // namespace
}  // namespace nnd::ipc
