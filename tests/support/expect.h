// GoogleTest assertions on Status and Result.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "nnd/status.h"
#include "tests/support/run_graph.h"

namespace nnd {

inline const Status& StatusOf(const Status& status) { return status; }  // NOLINT(*-const-ref-*)
template <typename T>
const Status& StatusOf(const Result<T>& result) {
  return result.status();
}

testing::AssertionResult IsOk(const Status& status);
testing::AssertionResult IsError(const Status& status, Code code, std::string_view words);

}  // namespace nnd

#define EXPECT_OK(...) EXPECT_TRUE(::nnd::IsOk(::nnd::StatusOf(__VA_ARGS__)))
#define ASSERT_OK(...) ASSERT_TRUE(::nnd::IsOk(::nnd::StatusOf(__VA_ARGS__)))
/// The Status or Result has `code`, and `words` in its message.
#define EXPECT_ERROR(outcome, code, words) \
  EXPECT_TRUE(::nnd::IsError(::nnd::StatusOf(outcome), code, words))
/// Moves the value of a Result into `target`, or ends the test.
#define ASSERT_ASSIGN(target, ...)                  \
  auto NND_JOIN(result_, __LINE__) = (__VA_ARGS__); \
  ASSERT_OK(NND_JOIN(result_, __LINE__));           \
  target = *std::move(NND_JOIN(result_, __LINE__))
