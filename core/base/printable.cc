#include "core/base/printable.h"

#include <fmt/format.h>

#include <algorithm>

namespace nnd {

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    // fmt would also escape quotes and backslashes, and puts quotes around the whole.
    const size_t length = std::min(text.find_first_of("\"\\"), text.size());
    const std::string quoted = fmt::format("{:?}", text.substr(0, length));
    printable.append(quoted, 1, quoted.size() - 2).append(text.substr(length, 1));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return printable;
}

}  // namespace nnd
