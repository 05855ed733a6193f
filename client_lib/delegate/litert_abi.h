// The layouts that LiteRT shares with a delegate; each has the name of its C type, less "TfLite".
// LiteRT's Python wheel exports no functions, so everything goes through Context. A structure that
// is only reached by pointer ends with the last member in use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nnd::litert {

enum class Status : int { kOk = 0, kError = 1 };

/// A count, directly followed by the elements. LiteRT releases those it is given with `free`.
template <typename T>
struct Array {
  int size;
};
using IntArray = Array<int32_t>;
using FloatArray = Array<float>;

/// Empty for null.
template <typename T>
std::span<const T> Elements(const Array<T>* array) {
  if (array == nullptr) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<size_t>(array->size)};
}

enum class QuantizationType : int { kNone = 0, kAffine = 1 };

struct AffineQuantization {
  const FloatArray* scales;
  const IntArray* zero_points;
  int32_t axis;
};

struct DimensionMetadata {
  int compressed;
  int size;
  const IntArray* segments;
  const IntArray* indices;
};

struct Sparsity {
  const IntArray* traversal_order;
  const IntArray* block_axes;
  const DimensionMetadata* levels;
  int level_count;
};

enum class AllocationType : int {
  kConstant = 1,
  kArena = 2,
  kDynamic = 4,       ///< On the heap, and sized while the graph runs.
  kPersistentRo = 5,  ///< On the heap, and filled while the graph is prepared.
};

struct Tensor {
  int type;
  std::byte* data;
  const IntArray* dims;
  float legacy_scale;
  int32_t legacy_zero_point;
  AllocationType allocation_type;
  size_t size_bytes;
  const void* allocation;
  const char* name;
  void* buffer_owner;
  int buffer_handle;
  bool data_is_stale;
  bool is_variable;
  struct {
    QuantizationType type;
    const AffineQuantization* affine;
  } quantization;
  const Sparsity* sparsity;
  const IntArray* dims_signature;
};

struct Node {
  const IntArray* inputs;
  const IntArray* outputs;
  const IntArray* intermediates;
  const IntArray* temporaries;
  void* user_data;
  const std::byte* builtin_data;
  const std::byte* custom_data;
  int custom_data_bytes;
};

struct Context;

struct Registration {
  void* (*init)(Context*, const char* buffer, size_t length);
  void (*free)(Context*, void* user_data);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  void* profiling_string;
  int32_t builtin_code;
  const char* custom_name;
  int version;
  void* external;
  void* async_kernel;
  uint64_t inplace_operator;
};

/// The delegate sizes its own outputs, and stays in place when inputs are resized.
inline constexpr int64_t kAllowDynamicTensors = 1;

struct Delegate {
  void* data;
  Status (*prepare)(Context*, Delegate*);
  void* copy_from_buffer_handle;
  void* copy_to_buffer_handle;
  void* free_buffer_handle;
  int64_t flags;
  void* opaque_builder;
};

/// One run of delegated nodes. It is the `buffer` of Registration::init.
struct DelegateParams {
  Delegate* delegate;
  const IntArray* nodes;
  const IntArray* inputs;
  const IntArray* outputs;
};

/// One subgraph.
struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context*, IntArray** plan);
  Tensor* tensors;
  void* impl;
  /// Takes ownership of `dims`.
  Status (*resize_tensor)(Context*, Tensor*, IntArray* dims);
  void (*report_error)(Context*, const char* format, ...);
  void* add_tensors;
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const IntArray* nodes, Delegate*);
  int recommended_threads;
  void* get_external_context;
  void* set_external_context;
  bool allow_float16;
  void* profiler;
  void* allocate_persistent_buffer;
  void* allocate_buffer_for_eval;
  void* request_scratch_buffer;
  void* get_scratch_buffer;
  void* resize_tensor_explicit;
  /// The result is valid until the next call.
  Status (*preview_partitions)(Context*, const IntArray* nodes, DelegateParams** partitions,
                               int* count);
};

}  // namespace nnd::litert
