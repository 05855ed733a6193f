#include "core/base/idle_list.h"

#include <gtest/gtest.h>

#include <memory>

namespace nnd {
namespace {

TEST(IdleListTest, GivesTheLatestThatFitsAndLeavesTheSurplusWithTheCaller) {
  IdleList<std::unique_ptr<int>> list(3);
  std::vector<std::unique_ptr<int>> items;
  for (const int value : {1, 3, 2, 4}) list.Put(std::move(items.emplace_back(new int(value))));
  EXPECT_NE(items.back(), nullptr);
  EXPECT_EQ(**list.Take([](const auto& item) { return *item % 2 == 1; }), 3);
  EXPECT_EQ(**list.Take(), 2);
  EXPECT_EQ(list.TakeAll().size(), 1U);
  EXPECT_FALSE(list.Take());
}

}  // namespace
}  // namespace nnd
