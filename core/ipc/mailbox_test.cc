#include "core/ipc/mailbox.h"

#include <gtest/gtest.h>

#include <thread>

namespace nnd::ipc {
namespace {

std::string Await(Mailbox& mailbox, bool spin) {
  while (!(spin && mailbox.Spin()) && !mailbox.Sleep({})) {
  }
  std::string bytes;
  EXPECT_TRUE(mailbox.Receive(bytes).ok());
  return bytes;
}

// Both ends share one mapping here, which lets ThreadSanitizer follow them.
TEST(MailboxTest, EachMessageArrivesWholeWhetherItsReaderSpinsOrSleeps) {
  constexpr int kTurns = 3000;
  Result<Mailbox> caller = Mailbox::Create(4096);
  ASSERT_TRUE(caller.ok());
  Result<Mailbox> server = Mailbox::Attach({const_cast<Pool*>(&caller->memory()), [](Pool*) {}});
  ASSERT_TRUE(server.ok());
  const std::jthread echo([&] {
    for (int turn = 0; turn < kTurns; ++turn) server->Send(Await(*server, turn % 3 != 0) + "!");
  });
  for (int turn = 0; turn < kTurns; ++turn) {
    const std::string request(turn, static_cast<char>('a' + turn % 26));
    caller->Send(request);
    EXPECT_EQ(Await(*caller, turn % 2 != 0), request + "!");
  }
}

}  // namespace
}  // namespace nnd::ipc
