#pragma once

#include "tests/support/client_graphs.h"
#include "tests/support/expect.h"
#include "tests/support/processes.h"

namespace nnd {

inline constexpr bool kSanitized = NND_SANITIZED;

/// Gives each test a daemon of its own.
class ClientTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_ASSIGN(sum_, CompileGraph(SumGraph())); }

  const Compilation& sum() const { return *sum_; }
  bool SumWorks() const {
    Bound bound(sum());
    return bound.execution.Compute().ok() && bound.output == kDoubled;
  }

  TestDaemon daemon_;

 private:
  std::optional<Compilation> sum_;
};

}  // namespace nnd
