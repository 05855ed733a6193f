#include "client_lib/delegate/options.h"

#include <gtest/gtest.h>

namespace nnd::delegate {
namespace {

TEST(OptionsTest, EachBecomesACompileOption) {
  const char* const keys[] = {"device", "threads", "priority"};
  for (const auto& [word, priority] :
       {std::pair("low", Priority::kLow), std::pair("medium", Priority::kMedium),
        std::pair("high", Priority::kHigh)}) {
    const char* const values[] = {"npu,nnd-cpu", "3", word};
    const Result<CompileOptions> options = ReadOptions(keys, values);
    ASSERT_TRUE(options.ok());
    EXPECT_EQ(options->devices, (std::vector<std::string>{"npu", "nnd-cpu"}));
    EXPECT_EQ(options->threads, 3U);
    EXPECT_EQ(options->priority, priority);
  }
}

}  // namespace
}  // namespace nnd::delegate
