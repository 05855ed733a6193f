// Reads JSON as a stream of events, and keeps none of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "nnd/status.h"

namespace nnd::serve {

inline constexpr size_t kMaxJsonDepth = 64;
/// Longer keys and strings are cut to one byte more than this.
inline constexpr size_t kMaxJsonTextBytes = 64 << 10;

/// A scalar, or the start of a list or an object.
struct JsonValue {
  enum class Type : uint8_t {
    kNull,
    kBoolean,
    kInteger,
    kLargeInteger,  ///< Above INT64_MAX, so that `integer` is negative until it is cast.
    kReal,
    kString,
    kList,
    kObject,
  };

  Type type = Type::kNull;
  int64_t integer = 0;    ///< Of a boolean too.
  std::string_view text;  ///< A string's value, or a real's spelling. Lasts only for the call.

  bool opens() const { return type >= Type::kList; }
  /// Such as "a string".
  std::string_view type_name() const;
};

/// An error ends the walk.
class JsonVisitor {
 public:
  virtual ~JsonVisitor() = default;
  /// `key` is empty outside an object.
  virtual Status Visit(std::string_view key, const JsonValue& value) = 0;
  /// The innermost list or object has ended.
  virtual Status Close() = 0;
};

/// Fails for what is not JSON, or nests more than kMaxJsonDepth deep.
Status WalkJson(std::string_view json, JsonVisitor& visitor);

}  // namespace nnd::serve
