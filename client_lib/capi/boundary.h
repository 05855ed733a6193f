// The edge of the C ABI, where errors become codes and exceptions stop.
#pragma once

#include <algorithm>
#include <exception>
#include <initializer_list>
#include <utility>

#include "nnd/status.h"

namespace nnd::capi {

/// The arguments of a call that must not be null.
using Required = std::initializer_list<const void*>;

/// These log the reason, and return a ResultCode.
[[gnu::cold]] int Report(const char* function, const Status& error) noexcept;
[[gnu::cold]] int Report(const char* function, const std::exception& error) noexcept;

[[gnu::cold]] Status UnexpectedNull();

/// The result of a run whose arguments were accepted. BAD_DATA would blame those, so whatever is
/// found wrong with shapes or values from then on is OP_FAILED.
Status AsRunResult(Status status);

/// For a Required list: `pointer`, which may be null if it points to no elements.
inline const void* UnlessEmpty(const void* pointer, size_t count) {
  return count == 0 ? "" : pointer;
}

/// Runs the body of the C function `function`, which returns a Status.
template <typename Body>
int Call(const char* function, Required required, Body body) {
  try {
    const bool complete = std::find(required.begin(), required.end(), nullptr) == required.end();
    const Status status = complete ? body() : UnexpectedNull();
    return status.ok() ? 0 : Report(function, status);
  } catch (const std::exception& error) {
    return Report(function, error);
  }
}

/// The same for a body that returns the Result that a new handle wraps. After an error, `*handle`
/// is null.
template <typename Handle, typename Body>
int Create(const char* function, Required required, Handle** handle, Body body) {
  if (handle != nullptr) *handle = nullptr;
  return Call(function, required, [&]() -> Status {
    if (handle == nullptr) return UnexpectedNull();
    NND_ASSIGN(auto value, body());
    *handle = new Handle{std::move(value)};
    return {};
  });
}

}  // namespace nnd::capi
