#include "cpu_backend/tuned/simd/byte_product.h"

namespace nnd::tuned {

void MultiplyBytesWithVnni(const ByteProduct& product, int64_t panel) {
  MultiplyBytes(product, panel);
}

}  // namespace nnd::tuned
