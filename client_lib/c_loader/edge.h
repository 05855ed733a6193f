// The edge of nnd/c_api.h: its handles, and where errors become objects and exceptions stop.
#pragma once

#include <exception>
#include <initializer_list>
#include <mutex>
#include <stop_token>
#include <string>

#include "nnd/c_api.h"
#include "nnd/runner.h"

// NOLINTBEGIN(readability-identifier-naming)
struct nnd_error {
  nnd::Code code;
  std::string message;
};
struct nnd_options {
  nnd::LoadOptions value;
};
struct nnd_model {
  nnd::LoadedModel value;
};
struct nnd_memory {
  nnd::Memory value;
};
struct nnd_runner {
  nnd::Runner value;
  std::stop_source stop;  // Guarded by ProcessMutex.
};
// NOLINTEND(readability-identifier-naming)

namespace nnd::c_loader {

/// An argument that must not be null.
struct Required {
  bool present;
  const char* name;
};
#define NND_REQUIRED(argument) {(argument) != nullptr, #argument}

Status CheckPresent(std::initializer_list<Required> required);
nnd_error* NewError(Code code, std::string_view message) noexcept;

/// Runs the body of a C function, which returns a Status.
template <typename Body>
nnd_error* Call(std::initializer_list<Required> required, const Body& body) {
  try {
    Status status = CheckPresent(required);
    if (status.ok()) status = body();
    return status.ok() ? nullptr : NewError(status.code(), status.message());
  } catch (const std::bad_alloc&) {
    return NewError(Code::kOutOfMemory, "out of memory");
  } catch (const std::exception& error) {
    return NewError(Code::kOpFailed, error.what());
  }
}

/// The same for a body that returns the Result that a new handle wraps. After an error, `*handle`
/// is null.
template <typename Handle, typename Body>
nnd_error* Create(std::initializer_list<Required> required, Handle** handle, const Body& body) {
  if (handle != nullptr) *handle = nullptr;
  return Call(required, [&]() -> Status {
    NND_ASSIGN(auto value, body());
    *handle = new Handle{std::move(value)};
    return {};
  });
}

Result<Shape> FromC(const nnd_shape& shape);
nnd_shape ToC(const Shape& shape);

}  // namespace nnd::c_loader
