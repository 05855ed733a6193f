// Lets one kernel serve every type, by computing in one of three wide ones:
//   float     real values, of float32, float16 and quantized tensors;
//   double    those of float64 tensors;
//   int64_t   stored values, of integer, quantized and boolean tensors.
#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "core/ops/forms.h"
#include "cpu_backend/reference/kernel.h"

namespace nnd {

/// Converts all of `tensor`. Booleans become 0 or 1. Only float64 is loaded or stored as double.
void LoadWide(const Tensor& tensor, float* values);
void LoadWide(const Tensor& tensor, double* values);
void LoadWide(const Tensor& tensor, int64_t* values);

/// Fills `tensor`, unless `values` already is its storage. Reals round and saturate; integers wrap.
void StoreWide(const float* values, const Tensor& tensor);
void StoreWide(const double* values, const Tensor& tensor);
void StoreWide(const int64_t* values, const Tensor& tensor);

/// Room for the values of `tensor` as T: its own storage if that is their type, or else scratch.
template <typename T>
Result<T*> WideStorage(const KernelContext& op, const Tensor& tensor);

/// The values of input `index`.
template <typename T>
Result<const T*> WideInput(const KernelContext& op, size_t index);

/// Calls `visitor.template operator()<T>()` with the wide type that keeps the meaning of `type`.
template <typename Visitor>
decltype(auto) VisitWide(OperandType type, Visitor&& visitor) {
  if (kRealTensors.contains(type)) return visitor.template operator()<float>();
  if (type == OperandType::kTensorFloat64) return visitor.template operator()<double>();
  return visitor.template operator()<int64_t>();
}

/// The same, but quantized tensors count as their stored integers.
template <typename Visitor>
decltype(auto) VisitWideStored(OperandType type, Visitor&& visitor) {
  return VisitWide(kScaledTensors.contains(type) ? OperandType::kTensorInt64 : type, visitor);
}

/// The elements of input `index` in the scale of output 0, which has the same type.
Result<const std::byte*> RescaledInput(const KernelContext& op, size_t index);

/// Arithmetic that is defined for all values: integers wrap, and NaN spreads.
template <std::floating_point T>
T WideAdd(T a, T b) {
  return a + b;
}
template <std::floating_point T>
T WideSub(T a, T b) {
  return a - b;
}
template <std::floating_point T>
T WideMul(T a, T b) {
  return a * b;
}
inline int64_t WideAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t WideSub(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
inline int64_t WideMul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
template <typename T>
T WideMax(T a, T b) {
  return a < b || std::isnan(b) ? b : a;
}
template <typename T>
T WideMin(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

}  // namespace nnd
