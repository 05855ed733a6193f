#include "client_lib/delegate/builtin_options.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "core/memory/buffer.h"

namespace nnd::delegate {
namespace {

using tflite::Options;

/// A C enumeration, of which only one value matters.
struct Is {
  int32_t value;
  bool& target;
};

/// An `int` or an enumeration that is not needed.
struct Skip {};

/// Reads a C structure's members in order, as the types of the targets.
class Members {
 public:
  explicit Members(const std::byte* data) : data_(data) {}

  template <typename... Targets>
  void operator()(Targets&&... targets) {
    (Read(targets), ...);
  }

  template <typename T>
  T Next() {
    T value;
    offset_ = RoundUp(offset_, alignof(T));
    std::memcpy(static_cast<void*>(&value), data_ + offset_, sizeof(T));
    offset_ += sizeof(T);
    return value;
  }

 private:
  void Read(Skip /*target*/) { Next<int32_t>(); }
  void Read(Is is) { is.target = Next<int32_t>() == is.value; }
  void Read(bool& target) { target = Next<bool>(); }
  void Read(int32_t& target) { target = Next<int32_t>(); }
  void Read(float& target) { target = Next<float>(); }
  void Read(int8_t& enumeration) { enumeration = static_cast<int8_t>(Next<int32_t>()); }
  void Read(tflite::Fused& target) { target = static_cast<tflite::Fused>(Next<int32_t>()); }
  /// In C, 0 is for an unknown padding.
  void Read(tflite::Padding& target) { target = static_cast<tflite::Padding>(Next<int32_t>() - 1); }

  void Read(std::vector<int32_t>& target) {
    const auto values = Next<std::array<int32_t, 8>>();
    target.assign(values.begin(), values.begin() + std::clamp(Next<int32_t>(), 0, 8));
  }

  void Read(std::vector<float>& target) {
    const auto count = Next<int32_t>();
    const auto* const values = Next<const float*>();
    target.assign(values, values + count);
  }

  const std::byte* data_;
  size_t offset_ = 0;
};

constexpr int32_t kShuffledWeights = 1;
constexpr int32_t kSymmetricPadding = 2;

/// The operators that share another one's structure.
std::string_view Representative(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kShared = {
      {"SUB", "ADD"},
      {"MUL", "ADD"},
      {"DIV", "ADD"},
      {"L2_NORMALIZATION", "ADD"},
      {"RNN", "ADD"},
      {"CONV_3D_TRANSPOSE", "CONV_3D"},
      {"AVERAGE_POOL_2D", "MAX_POOL_2D"},
      {"L2_POOL_2D", "MAX_POOL_2D"},
      {"RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"},
      {"DEPTH_TO_SPACE", "SPACE_TO_DEPTH"},
      {"UNPACK", "PACK"},
      {"SQUEEZE", "RESHAPE"},
      {"SUM", "MEAN"},
      {"REDUCE_PROD", "MEAN"},
      {"REDUCE_MAX", "MEAN"},
      {"REDUCE_MIN", "MEAN"},
      {"REDUCE_ANY", "MEAN"},
      {"REDUCE_ALL", "MEAN"},
  };
  const auto found = kShared.find(name);
  return found == kShared.end() ? name : found->second;
}

void ReadLayer(std::string_view name, Members& read, Options& o) {
  if (name == "CONV_2D") {
    read(o.padding, o.stride_w, o.stride_h, o.activation, o.dilation_w, o.dilation_h);
  } else if (name == "DEPTHWISE_CONV_2D") {
    read(o.padding, o.stride_w, o.stride_h, Skip(), o.activation, o.dilation_w, o.dilation_h);
  } else if (name == "CONV_3D") {
    read(o.padding, o.stride_w, o.stride_h, o.stride_d, o.dilation_w, o.dilation_h, o.dilation_d,
         o.activation);
  } else if (name == "FULLY_CONNECTED") {
    read(o.activation, Is{kShuffledWeights, o.shuffled_weights}, o.keep_dims, o.asymmetric_inputs);
  } else if (name == "MAX_POOL_2D") {
    read(o.padding, o.stride_w, o.stride_h, o.filter_w, o.filter_h, o.activation);
  }
  if (name == "TRANSPOSE_CONV") read(o.padding, o.stride_w, o.stride_h, o.activation);
  if (name == "BATCH_MATMUL") read(o.transpose_a, o.transpose_b, o.asymmetric_inputs);
}

void ReadMovement(std::string_view name, Members& read, Options& o) {
  if (name == "RESIZE_BILINEAR") read(o.align_corners, o.half_pixel_centers);
  if (name == "SPACE_TO_DEPTH") read(o.block_size);
  if (name == "CONCATENATION") read(o.axis, o.activation);
  if (name == "PACK") read(Skip(), o.axis);
  if (name == "ONE_HOT") read(o.axis);
  if (name == "GATHER") read(o.axis, o.batch_dims);
  if (name == "REVERSE_SEQUENCE") read(o.axis, o.batch_axis);
  if (name == "RESHAPE") read(o.dims);
  if (name == "MIRROR_PAD") read(Is{kSymmetricPadding, o.symmetric});
  if (name == "STRIDED_SLICE") {
    read(o.begin_mask, o.end_mask, o.ellipsis_mask, o.new_axis_mask, o.shrink_mask,
         o.end_is_offset);
  }
}

void ReadFunction(std::string_view name, Members& read, Options& o) {
  if (name == "ADD") read(o.activation);
  if (name == "MEAN") read(o.keep_dims);
  if (name == "CUMSUM") read(o.exclusive, o.reverse);
  if (name == "SOFTMAX") read(o.beta);
  if (name == "LEAKY_RELU") read(o.alpha);
  if (name == "LOCAL_RESPONSE_NORMALIZATION") read(o.radius, o.bias, o.alpha, o.beta);
  if (name == "GELU") read(o.approximate);
  if (name == "FAKE_QUANT") read(o.min, o.max, o.bits);
  if (name == "BUCKETIZE") read(o.boundaries);
  if (name == "LSH_PROJECTION") read(o.projection_type);
}

void ReadRecurrent(std::string_view name, Members& read, Options& o) {
  if (name == "SVDF") read(o.rank, o.activation, o.asymmetric_inputs);
  if (name == "UNIDIRECTIONAL_SEQUENCE_RNN") read(o.time_major, o.activation);
  if (name == "BIDIRECTIONAL_SEQUENCE_RNN") read(o.time_major, o.activation, o.merge_outputs);
  if (name == "LSTM") {
    read(o.activation, o.cell_clip, o.projection_clip, Skip(), o.asymmetric_inputs);
  } else if (name == "UNIDIRECTIONAL_SEQUENCE_LSTM") {
    read(o.activation, o.cell_clip, o.projection_clip, o.time_major, o.asymmetric_inputs);
  } else if (name == "BIDIRECTIONAL_SEQUENCE_LSTM") {
    read(o.activation, o.cell_clip, o.projection_clip, o.merge_outputs, o.time_major);
  }
}

}  // namespace

Options ReadBuiltinOptions(std::string_view name, const std::byte* data) {
  Options options;
  if (data == nullptr) return options;
  Members members(data);
  for (const auto family : {ReadLayer, ReadMovement, ReadFunction, ReadRecurrent}) {
    family(Representative(name), members, options);
  }
  return options;
}

}  // namespace nnd::delegate
