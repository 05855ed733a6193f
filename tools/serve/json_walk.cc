#include "tools/serve/json_walk.h"

#include <boost/json/basic_parser_impl.hpp>

#include <array>
#include <string>

#include "core/base/errors.h"

namespace nnd::serve {
namespace {

/// What Boost.JSON calls.
class JsonEvents {
 public:
  using Error = boost::json::error_code;
  using Text = boost::json::string_view;
  using Type = JsonValue::Type;

  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;

  explicit JsonEvents(JsonVisitor& visitor) : visitor_(visitor) {}
  const Status& status() const { return status_; }

  bool on_array_begin(Error& error) { return Visit({Type::kList}, error); }
  bool on_object_begin(Error& error) { return Visit({Type::kObject}, error); }
  bool on_array_end(size_t, Error& error) { return Check(visitor_.Close(), error); }
  bool on_object_end(size_t, Error& error) { return Check(visitor_.Close(), error); }
  bool on_null(Error& error) { return Visit({Type::kNull}, error); }
  bool on_bool(bool value, Error& error) { return Visit({Type::kBoolean, value}, error); }
  bool on_int64(int64_t value, Text, Error& error) { return Visit({Type::kInteger, value}, error); }
  bool on_uint64(uint64_t value, Text, Error& error) {
    return Visit({Type::kLargeInteger, static_cast<int64_t>(value)}, error);
  }
  /// The library's own conversion is not correctly rounded.
  bool on_double(double, Text text, Error& error) { return Visit({Type::kReal, 0, text}, error); }

  bool on_key_part(Text part, size_t, Error&) { return Append(key_, part); }
  bool on_key(Text part, size_t, Error&) { return Append(key_, part); }
  bool on_string_part(Text part, size_t, Error&) { return Append(string_, part); }
  bool on_string(Text part, size_t, Error& error) {
    Append(string_, part);
    const bool proceed = Visit({Type::kString, 0, string_}, error);
    string_.clear();
    return proceed;
  }

  // The text comes in one piece, so a number does too, and comments are refused.
  static bool on_number_part(Text, Error&) { return true; }
  static bool on_comment_part(Text, Error&) { return true; }
  static bool on_comment(Text, Error&) { return true; }
  static bool on_document_begin(Error&) { return true; }
  static bool on_document_end(Error&) { return true; }

 private:
  static bool Append(std::string& whole, std::string_view part) {
    whole += part.substr(0, kMaxJsonTextBytes + 1 - whole.size());
    return true;
  }

  bool Visit(const JsonValue& value, Error& error) {
    const bool proceed = Check(visitor_.Visit(key_, value), error);
    key_.clear();
    return proceed;
  }

  bool Check(Status status, Error& error) {
    if (status.ok()) return true;
    status_ = std::move(status);
    error = boost::json::error::exception;
    return false;
  }

  JsonVisitor& visitor_;
  std::string key_;
  std::string string_;
  Status status_;
};

}  // namespace

std::string_view JsonValue::type_name() const {
  constexpr std::array kNames = {"null",     "a boolean", "a number", "a number",
                                 "a number", "a string",  "a list",   "an object"};
  return kNames[static_cast<size_t>(type)];
}

Status WalkJson(std::string_view json, JsonVisitor& visitor) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (json.starts_with(kByteOrderMark)) json.remove_prefix(kByteOrderMark.size());
  boost::json::parse_options options;
  options.max_depth = kMaxJsonDepth;
  boost::json::basic_parser<JsonEvents> parser(options, visitor);
  boost::json::error_code error;
  const size_t used = parser.write_some(/*more=*/false, json.data(), json.size(), error);
  NND_TRY(parser.handler().status());
  if (error == boost::json::error::too_deep) {
    return BadData("the request nests more than {} deep", kMaxJsonDepth);
  }
  if (!error && used != json.size()) error = boost::json::error::extra_data;
  if (error) return BadData("the request is not JSON: {} at byte {}", error.message(), used);
  return {};
}

}  // namespace nnd::serve
