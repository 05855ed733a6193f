// What commands print: JSON, tables and notes. Text from files and drivers stays text in each.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nnd/deadline.h"
#include "nnd/shape.h"

namespace nnd::nnctl {

/// A JSON value. It keeps nlohmann's header, which is slow to compile, out of the commands.
class Json {
 public:
  Json();  ///< null.
  Json(bool value);
  Json(int64_t value);
  template <std::integral T>
  Json(T value) : Json(static_cast<int64_t>(value)) {}
  Json(double value);  ///< NaN and infinities become null.
  Json(std::string_view value);
  Json(const char* value) : Json(std::string_view(value)) {}
  Json(const std::string& value) : Json(std::string_view(value)) {}
  /// A list with null for an unknown dimension; null for an unknown rank.
  Json(const Shape& shape);
  template <typename T>
  Json(const std::vector<T>& values) : Json(List()) {
    for (const T& value : values) Append(value);
  }
  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  static Json List();
  /// Keys keep their order.
  static Json Object(std::initializer_list<std::pair<std::string_view, Json>> members = {});

  /// Requires: a list.
  void Append(const Json& value);
  /// Requires: an object.
  void Set(std::string_view key, const Json& value);

  /// Indented, with bytes that are not UTF-8 replaced.
  std::string Dump() const;
  void Print() const;

 private:
  struct Value;
  std::unique_ptr<Value> value_;
};

/// Columns as wide as their widest cell. Those that hold only numbers align to the right.
class Table {
 public:
  /// With no `headings`, there is no heading line.
  explicit Table(std::vector<std::string> headings = {});

  void AddRow(std::vector<std::string> cells);
  std::string ToString() const;
  void Print() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  size_t first_data_row_ = 0;
};

/// Prints `Printable(text)` and a newline.
void PrintLine(std::string_view text = {});
/// The same on standard error, after "nnctl: ".
void PrintNote(std::string_view text);

/// Paces the notes that long work prints.
class Progress {
 public:
  /// True once in every two seconds, beginning two seconds from construction.
  bool Due();
  /// When due, says that the run `index` of `count` is next, if standard error is a terminal.
  void NoteRun(int64_t index, int64_t count);

 private:
  static constexpr uint64_t kIntervalNs = 2'000'000'000;
  Deadline next_ = Deadline::After(kIntervalNs);
};

/// "12.3 us", "4.56 ms" or "1.20 s".
std::string FormatDuration(double nanoseconds);

}  // namespace nnd::nnctl
