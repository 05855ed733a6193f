#include "daemon/calibration/probes.h"

#include "nnd/graph_builder.h"
#include "nnd/op_type.h"

namespace nnd::daemon {
namespace {

using enum OperandType;
using enum OpType;

constexpr int32_t kSamePadding = 1;
constexpr float kScale = 1.0F / 64;

class ProbeBuilder {
 public:
  explicit ProbeBuilder(const Probe& probe) : probe_(probe) {}

  Graph Build() {
    const int64_t side = probe_.side;
    const bool flat = probe_.op == kFullyConnected || probe_.op == kBatchMatmul;
    Shape shape =
        flat ? Shape{side * side, probe_.channels} : Shape{1, side, side, probe_.channels};
    if (probe_.channels_first) std::swap(shape[1], shape[3]);
    const uint32_t input = builder_.Input(probe_.type, shape, {.scale = scale()});
    uint32_t value = input;
    for (int i = 0; i < probe_.length; ++i) {
      value = builder_.Apply(probe_.op, Inputs(value, input), shape);
    }
    builder_.MarkOutput(value);
    return builder_.Build();
  }

 private:
  bool quantized() const { return probe_.type != kTensorFloat32; }
  float scale() const { return quantized() ? kScale : 0; }

  /// No weight is zero, which a device could skip.
  uint32_t Weights(const Shape& shape) {
    const auto count = static_cast<size_t>(shape.elements());
    const Bytes value = quantized() ? Bytes::Of(std::vector<uint8_t>(count, 1))
                                    : Bytes::Of(std::vector(count, kScale));
    return builder_.Constant(probe_.type, shape, value, {.scale = scale()});
  }

  uint32_t Bias() {
    return builder_.Constant(quantized() ? kTensorInt32 : kTensorFloat32, {probe_.channels},
                             Bytes::Of(std::vector<int32_t>(probe_.channels)),
                             {.scale = scale() * scale()});
  }

  std::vector<uint32_t> With(std::vector<uint32_t> inputs, std::initializer_list<int32_t> scalars) {
    for (const int32_t scalar : scalars) inputs.push_back(builder_.Int32(scalar));
    return inputs;
  }

  std::vector<uint32_t> Inputs(uint32_t x, uint32_t other) {
    const int64_t n = probe_.channels;
    switch (probe_.op) {
      case kConv2d: {
        std::vector inputs = With({x, Weights({n, 1, 1, n}), Bias()}, {kSamePadding, 1, 1, 0});
        if (probe_.channels_first) inputs.push_back(builder_.Bool(true));
        return inputs;
      }
      case kFullyConnected: return With({x, Weights({n, n}), Bias()}, {0});
      case kBatchMatmul: return {x, Weights({n, n}), builder_.Bool(false), builder_.Bool(false)};
      case kDepthwiseConv2d:
        return With({x, Weights({1, 3, 3, n}), Bias()}, {kSamePadding, 1, 1, 1, 0});
      case kAveragePool2d:
      case kMaxPool2d: return With({x}, {kSamePadding, 1, 1, 3, 3, 0});
      case kAdd:
      case kSub:
      case kMul: return With({x, other}, {0});
      case kMaximum:
      case kMinimum: return {x, other};
      case kSoftmax: return {x, builder_.Float32(1)};
      default: return {x};
    }
  }

  const Probe& probe_;
  GraphBuilder builder_;
};

}  // namespace

Graph Probe::Build() const { return ProbeBuilder(*this).Build(); }

std::vector<Probe> ProbesFor(WorkKind kind) {
  using enum WorkKind;
  const bool floating = kind == kDenseFloat || kind == kDepthwiseFloat || kind == kStreamFloat;
  Probe size{.side = 56, .channels = 64, .length = 8};
  std::vector ops{kAdd, kMul, kSub, kMaximum, kMinimum, kRelu, kRelu6, kHardSwish};
  if (kind == kDenseFloat || kind == kDenseQuantized) {
    size = {.side = 28, .channels = 192, .length = 2};
    ops = {kConv2d, kFullyConnected, kBatchMatmul};
  } else if (kind == kDepthwiseFloat || kind == kDepthwiseQuantized) {
    ops = {kDepthwiseConv2d, kAveragePool2d, kMaxPool2d};
  } else if (floating) {
    ops.insert(ops.end(), {kLogistic, kTanh, kSoftmax, kAbs, kNeg, kFloor});
  }
  std::vector<Probe> probes;
  for (const OpType op : ops) {
    for (const OperandType type : {kTensorFloat32, kTensorQuant8AsymmSigned, kTensorQuant8Asymm}) {
      if ((type == kTensorFloat32) != floating) continue;
      probes.push_back({op, type, size.side, size.channels, size.length});
    }
  }
  return probes;
}

}  // namespace nnd::daemon
