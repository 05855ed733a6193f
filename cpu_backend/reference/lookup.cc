#include "core/ops/lookup.h"

#include <farmhash.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "core/base/half.h"
#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

/// Slice `at` along the first dimension.
std::span<std::byte> SliceBytes(const Tensor& tensor, int64_t at) {
  const size_t size = tensor.shape.elements(1, tensor.rank()) * ElementBytes(tensor.type());
  return {tensor.data + at * size, size};
}

Status LookUpEmbeddings(const KernelContext& op) {
  const int64_t rows = op.input(1).shape[0];
  int64_t at = 0;
  for (const int32_t row : op.input(0).view<int32_t>()) {
    if (row < 0 || row >= rows) {
      return BadData("input 0 has the index {}, expected 0 to {}", row, rows - 1);
    }
    const std::span<std::byte> slice = SliceBytes(op.output(0), at++);
    CopyPaced(SliceBytes(op.input(1), row).data(), slice.size(), slice.data());
  }
  return {};
}

Status LookUpKeys(const KernelContext& op) {
  const std::span<const int32_t> keys = op.input(1).view<int32_t>();
  if (!std::ranges::is_sorted(keys, Paced(std::less()))) {
    return BadData("input 1 is not in ascending order");
  }
  int64_t at = 0;
  for (const int32_t key : op.input(0).view<int32_t>()) {
    const auto found = std::ranges::lower_bound(keys, key, Paced(std::less()));
    const bool hit = found != keys.end() && *found == key;
    const std::span<std::byte> slice = SliceBytes(op.output(0), at);
    if (hit) {
      CopyPaced(SliceBytes(op.input(2), found - keys.begin()).data(), slice.size(), slice.data());
    } else {
      FillPaced(slice.data(), slice.size(), std::byte{});
    }
    op.output(1).as<uint8_t>()[at++] = hit ? 1 : 0;
  }
  return {};
}

float FloatAt(const Tensor& tensor, int64_t at) {
  return tensor.type() == OperandType::kTensorFloat16 ? static_cast<float>(tensor.as<Half>()[at])
                                                      : tensor.as<float>()[at];
}

/// Whether the weighted sum of the input's hashes is positive. What is hashed, in `key`, is the
/// bytes of the seed and of one slice.
bool ProjectedBit(const OpContext& op, float seed, std::span<char> key) {
  std::memcpy(key.data(), &seed, sizeof(seed));
  double sum = 0;
  for (int64_t at = 0; at < op.input(1).shape[0]; ++at) {
    const std::span<std::byte> slice = SliceBytes(op.input(1), at);
    CopyPaced(slice.data(), slice.size(), reinterpret_cast<std::byte*>(key.data()) + sizeof(seed));
    const auto hash = static_cast<int64_t>(util::Fingerprint64(key.data(), key.size()));
    sum += static_cast<double>(hash) * (op.has_input(2) ? FloatAt(op.input(2), at) : 1);
  }
  return sum > 0;
}

// Float16 is not widened for it, since the input's own bytes are hashed.
Status Project(const KernelContext& op) {
  NND_ASSIGN(const ProjectionParams params, ParseProjection(op));
  NND_ASSIGN(const std::span<char> key,
             op.Scratch<char>(std::ssize(SliceBytes(op.input(1), 0)) + int64_t{sizeof(float)}));
  auto* output = op.output(0).as<uint32_t>();
  for (int64_t function = 0; function < params.functions; ++function) {
    uint32_t signature = params.type == ProjectionType::kDistinctSignatures ? function : 0;
    for (int64_t at = function * params.bits; at < (function + 1) * params.bits; ++at) {
      signature = signature << 1U | (ProjectedBit(op, FloatAt(op.input(0), at), key) ? 1U : 0U);
      if (params.type == ProjectionType::kBits) *output++ = signature & 1U;
      Pace(1);
    }
    if (params.type != ProjectionType::kBits) *output++ = signature;
  }
  return {};
}

constexpr Kernel kLookupKernels[] = {
    {OpType::kEmbeddingLookup, LookUpEmbeddings},
    {OpType::kHashtableLookup, LookUpKeys},
    {OpType::kLshProjection, Project},
};

}  // namespace

std::span<const Kernel> LookupKernels() { return kLookupKernels; }

}  // namespace nnd
