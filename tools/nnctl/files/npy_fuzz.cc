#include <algorithm>
#include <cstdlib>
#include <string>

#include "tools/nnctl/files/npy.h"

// Whatever is read must survive being written and read again.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using nnd::Bytes;
  const auto array = nnd::nnctl::ParseNpy(Bytes(std::as_bytes(std::span(data, size)), nullptr));
  if (!array.ok()) return 0;
  std::string file = nnd::nnctl::NpyHeader(array->view());
  file.append(reinterpret_cast<const char*>(array->bytes.data()), array->bytes.size());
  const auto again = nnd::nnctl::ParseNpy(Bytes(std::as_bytes(std::span(file)), nullptr));
  if (!again.ok() || again->type != array->type || again->shape != array->shape ||
      !std::ranges::equal(again->bytes.view(), array->bytes.view())) {
    std::abort();
  }
  return 0;
}
