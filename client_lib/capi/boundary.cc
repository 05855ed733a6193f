#include "client_lib/capi/boundary.h"

#include <cstdio>
#include <cstdlib>
#include <new>
#include <string_view>

namespace nnd::capi {
namespace {

Code NearestNnapiCode(Code code) {
  switch (code) {
    case Code::kUnsupported: return Code::kBadData;
    case Code::kPermissionDenied: return Code::kUnavailableDevice;
    case Code::kIncomplete:
    case Code::kCancelled: return Code::kOpFailed;
    default: return code;
  }
}

int Log(const char* function, Code code, std::string_view reason) {
  const char* const quiet = std::getenv("NND_QUIET");
  // A short output is how callers learn a shape, not a fault.
  if ((quiet == nullptr || *quiet == '\0') && code != Code::kOutputInsufficientSize) {
    const std::string_view name = Name(code);
    std::fprintf(stderr, "%s: %.*s: %.*s\n", function, static_cast<int>(name.size()), name.data(),
                 static_cast<int>(reason.size()), reason.data());
  }
  return static_cast<int>(code);
}

}  // namespace

int Report(const char* function, const Status& error) noexcept {
  return Log(function, NearestNnapiCode(error.code()), error.message());
}

int Report(const char* function, const std::exception& error) noexcept {
  const bool out_of_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  return Log(function, out_of_memory ? Code::kOutOfMemory : Code::kOpFailed, error.what());
}

Status AsRunResult(Status status) {
  if (NearestNnapiCode(status.code()) != Code::kBadData) return status;
  return {Code::kOpFailed, std::string(status.message())};
}

Status UnexpectedNull() { return {Code::kUnexpectedNull, "a required pointer is NULL"}; }

}  // namespace nnd::capi
