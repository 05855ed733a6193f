#include "nnd/status.h"

#include <cstring>

#include "core/base/errors.h"

namespace nnd {

std::string_view Name(Code code) {
  switch (code) {
    case Code::kOk: return "NO_ERROR";
    case Code::kOutOfMemory: return "OUT_OF_MEMORY";
    case Code::kIncomplete: return "INCOMPLETE";
    case Code::kUnexpectedNull: return "UNEXPECTED_NULL";
    case Code::kBadData: return "BAD_DATA";
    case Code::kOpFailed: return "OP_FAILED";
    case Code::kBadState: return "BAD_STATE";
    case Code::kUnmappable: return "UNMAPPABLE";
    case Code::kOutputInsufficientSize: return "OUTPUT_INSUFFICIENT_SIZE";
    case Code::kUnavailableDevice: return "UNAVAILABLE_DEVICE";
    case Code::kMissedDeadlineTransient: return "MISSED_DEADLINE_TRANSIENT";
    case Code::kMissedDeadlinePersistent: return "MISSED_DEADLINE_PERSISTENT";
    case Code::kResourceExhaustedTransient: return "RESOURCE_EXHAUSTED_TRANSIENT";
    case Code::kResourceExhaustedPersistent: return "RESOURCE_EXHAUSTED_PERSISTENT";
    case Code::kDeadObject: return "DEAD_OBJECT";
    case Code::kCancelled: return "CANCELLED";
    case Code::kPermissionDenied: return "PERMISSION_DENIED";
    case Code::kUnsupported: return "UNSUPPORTED";
  }
  return {};
}

Status::Status(Code code, std::string message)
    : error_(code == Code::kOk ? nullptr : new Error{code, std::move(message)}) {}

Status::Status(const Status& other) : Status(other.code(), std::string(other.message())) {}

Status& Status::operator=(const Status& other) {
  *this = Status(other);
  return *this;
}

void Status::Deleter::operator()(Error* error) const { delete error; }

Status Status::Within(std::string_view context) const {
  return ok() ? Status() : Fail(code(), "{}: {}", context, message());
}

Status FormatError(Code code, fmt::string_view format, fmt::format_args args) {
  return {code, fmt::vformat(format, args)};
}

Status SystemError(Code code, std::string_view action) {
  const int error = errno;
  if (error == EMFILE || error == ENFILE) code = Code::kResourceExhaustedTransient;
  return Fail(code, "{}: {}", action, strerrordesc_np(error));
}

}  // namespace nnd
