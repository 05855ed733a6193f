#include "tools/nnctl/report.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/base/printable.h"

namespace nnd::nnctl {
namespace {

size_t CountCharacters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

bool IsNumber(std::string_view cell) {
  return cell.find_first_not_of("0123456789.-+e") == std::string_view::npos;
}

}  // namespace

Table::Table(std::vector<std::string> headings) {
  if (!headings.empty()) AddRow(std::move(headings));
  first_data_row_ = rows_.size();
}

void Table::AddRow(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::ToString() const {
  struct Column {
    size_t width = 0;
    bool numeric = true;
  };
  std::vector<Column> columns;
  for (size_t row = 0; row < rows_.size(); ++row) {
    columns.resize(std::max(columns.size(), rows_[row].size()));
    for (size_t i = 0; i < rows_[row].size(); ++i) {
      columns[i].width = std::max(columns[i].width, CountCharacters(rows_[row][i]));
      if (row >= first_data_row_ && !IsNumber(rows_[row][i])) columns[i].numeric = false;
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(columns[i].width - CountCharacters(row[i]), ' ');
      line += (columns[i].numeric ? padding + row[i] : row[i] + padding) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

void Table::Print() const { std::fputs(ToString().c_str(), stdout); }

void PrintLine(std::string_view text) { std::puts(Printable(text).c_str()); }

void PrintNote(std::string_view text) {
  std::fprintf(stderr, "nnctl: %s\n", Printable(text).c_str());
}

bool Progress::Due() {
  if (!next_.passed()) return false;
  next_ = Deadline::After(kIntervalNs);
  return true;
}

void Progress::NoteRun(int64_t index, int64_t count) {
  if (Due() && isatty(STDERR_FILENO) != 0) PrintNote(fmt::format("run {} of {}", index + 1, count));
}

std::string FormatDuration(double nanoseconds) {
  if (nanoseconds < 1e6) return fmt::format("{:.1f} us", nanoseconds / 1e3);
  if (nanoseconds < 1e9) return fmt::format("{:.2f} ms", nanoseconds / 1e6);
  return fmt::format("{:.2f} s", nanoseconds / 1e9);
}

}  // namespace nnd::nnctl
