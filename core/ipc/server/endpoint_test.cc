#include "core/ipc/server/endpoint.h"

#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include "core/ipc/caller/connection.h"
#include "tests/support/expect.h"

namespace nnd::ipc {
namespace {

TEST(EndpointTest, ACallerThatRacesWithAnIdleWithdrawalIsServedOrNeverAccepted) {
  std::string folder = testing::TempDir() + "endpointXXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const std::string base = folder + "/nnd";
  int served = 0;
  int turned_away = 0;
  // The delay homes in on the moment at which the caller is accepted.
  std::chrono::microseconds delay(0);
  while (served < 30 || turned_away < 30) {
    Endpoint endpoint({.base = base});
    ASSERT_OK(endpoint.Start());
    auto caller = std::async(std::launch::async, [&] {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      return Connection::Open(base, Deadline::After(60'000'000'000));
    });
    std::this_thread::sleep_for(delay);
    const bool withdrew = endpoint.WithdrawIfIdle(0);
    const auto connection = caller.get();
    ASSERT_NE(withdrew, connection.ok()) << connection.status().message();
    ASSERT_EQ(std::filesystem::is_empty(folder), withdrew);
    ++(withdrew ? turned_away : served);
    delay = withdrew ? delay * 5 / 4 + std::chrono::microseconds(10) : delay * 4 / 5;
  }
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace nnd::ipc
