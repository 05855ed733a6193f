#include "cpu_backend/tuned/kernels/x86/byte_product.h"

namespace nnd::tuned {

void MultiplyBytesWithVnni(const ByteProduct& product, int64_t panel) {
  MultiplyBytes(product, panel);
}

}  // namespace nnd::tuned
