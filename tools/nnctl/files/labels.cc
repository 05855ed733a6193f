#include "tools/nnctl/files/labels.h"

#include <iconv.h>

#include <algorithm>

#include "client_lib/files/mapped_file.h"
#include "core/base/errors.h"

namespace nnd::nnctl {
namespace {

constexpr size_t kMaxFileBytes = 64 << 20;

Result<std::string> ToUtf8(std::string_view file) {
  if (file.starts_with("\xEF\xBB\xBF")) file.remove_prefix(3);
  const bool utf16 = file.starts_with("\xFF\xFE") || file.starts_with("\xFE\xFF");
  iconv_t converter = iconv_open("UTF-8", utf16 ? "UTF-16" : "UTF-8");
  if (reinterpret_cast<intptr_t>(converter) == -1) return SystemError(Code::kOpFailed, "iconv");
  std::string text(2 * file.size(), '\0');
  char* from = const_cast<char*>(file.data());
  char* to = text.data();
  size_t from_left = file.size();
  size_t to_left = text.size();
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  text.resize(text.size() - to_left);
  if (from_left != 0 || text.find('\0') != std::string::npos) {
    return BadData("it is not UTF-8 text; save it as UTF-8");
  }
  return text;
}

std::string_view Trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

/// Turns "0 cat", "1: dog" into "cat", "dog", if every line is like that.
void DropNumbering(std::vector<std::string>& labels) {
  constexpr std::string_view kSeparators = " \t:,";
  std::vector<std::string> names;
  for (const std::string_view label : labels) {
    const size_t end = std::min(label.find_first_of(kSeparators), label.size());
    const size_t start = label.find_first_not_of(kSeparators, end);
    if (start == std::string_view::npos || label.substr(0, end) != std::to_string(names.size())) {
      return;
    }
    names.emplace_back(label.substr(start));
  }
  labels = std::move(names);
}

}  // namespace

Result<std::vector<std::string>> ParseLabels(std::string_view file) {
  if (file.size() > kMaxFileBytes)
    return BadData("the limit for labels is {} bytes", kMaxFileBytes);
  NND_ASSIGN(const std::string text, ToUtf8(file));
  std::vector<std::string> labels;
  for (std::string_view rest = Trim(text, " \t\r\n"); !rest.empty();) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    labels.emplace_back(Trim(rest.substr(0, end), " \t"));
    rest.remove_prefix(end);
    if (rest.starts_with('\r')) rest.remove_prefix(1);
    if (rest.starts_with('\n')) rest.remove_prefix(1);
  }
  if (labels.empty()) return BadData("it has no labels");
  DropNumbering(labels);
  return labels;
}

Result<std::vector<std::string>> ReadLabels(const std::string& path) {
  NND_ASSIGN(const Bytes file, MapFile(path));
  auto labels = ParseLabels({reinterpret_cast<const char*>(file.data()), file.size()});
  if (!labels.ok()) return labels.status().Within(path);
  return labels;
}

}  // namespace nnd::nnctl
