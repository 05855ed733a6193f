// Errors as values.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace nnd {

/// Values up to kDeadObject equal NNAPI's result codes.
enum class Code : int32_t {
  kOk = 0,
  kOutOfMemory = 1,
  kIncomplete = 2,  ///< The answer depends on a value that is not known yet.
  kUnexpectedNull = 3,
  kBadData = 4,
  kOpFailed = 5,
  kBadState = 6,
  kUnmappable = 7,
  kOutputInsufficientSize = 8,
  kUnavailableDevice = 9,
  kMissedDeadlineTransient = 10,
  kMissedDeadlinePersistent = 11,
  kResourceExhaustedTransient = 12,
  kResourceExhaustedPersistent = 13,
  kDeadObject = 14,
  kCancelled = 100,
  kPermissionDenied = 101,
  kUnsupported = 102,
};

/// NNAPI's spelling, such as "BAD_DATA". Empty for a value that is not an enumerator.
std::string_view Name(Code code);

/// Success, or a code and a message that names the cause. Success never allocates.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message);
  Status(const Status& other);
  Status& operator=(const Status& other);
  Status(Status&&) noexcept = default;
  Status& operator=(Status&&) noexcept = default;
  ~Status() = default;

  bool ok() const { return error_ == nullptr; }
  Code code() const { return ok() ? Code::kOk : error_->code; }
  std::string_view message() const { return ok() ? std::string_view() : error_->message; }

  /// The same error with "`context`: " before its message. Success stays success.
  Status Within(std::string_view context) const;

 private:
  struct Error {
    Code code;
    std::string message;
  };
  struct Deleter {
    void operator()(Error* error) const;
  };
  std::unique_ptr<Error, Deleter> error_;
};

/// A value, or the error that kept it from being made.
template <typename T>
class [[nodiscard]] Result {
 public:
  /// Requires: `!error.ok()`.
  Result(Status error) : status_(std::move(error)) {}
  template <typename U = T>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::remove_cvref_t<U>, Status> &&
             !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const& { return status_; }
  Status status() && { return std::move(status_); }

  /// Require: `ok()`.
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace nnd

/// Returns from the calling function if the Status `expression` is an error.
#define NND_TRY(...)                                                                   \
  do {                                                                                 \
    if (::nnd::Status nnd_status = (__VA_ARGS__); !nnd_status.ok()) return nnd_status; \
  } while (false)

/// Moves the value of a Result into `target`, which may be a declaration, or returns its error.
#define NND_ASSIGN(target, ...) NND_ASSIGN_AS(NND_JOIN(nnd_result_, __LINE__), target, __VA_ARGS__)
#define NND_ASSIGN_AS(result, target, ...)               \
  auto result = (__VA_ARGS__);                           \
  if (!(result).ok()) return std::move(result).status(); \
  target = *std::move(result)
#define NND_JOIN(a, b) NND_JOIN_TOKENS(a, b)
#define NND_JOIN_TOKENS(a, b) a##b
