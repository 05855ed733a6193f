#include "tests/support/expect.h"

namespace nnd {

testing::AssertionResult IsOk(const Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status;
}

testing::AssertionResult IsError(const Status& status, Code code, std::string_view words) {
  if (status.code() == code && status.message().find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "got " << status << ", expected " << code << " with \"" << words << "\"";
}

}  // namespace nnd
