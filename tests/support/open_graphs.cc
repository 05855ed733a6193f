#include "tests/support/open_graphs.h"

#include <algorithm>
#include <functional>
#include <random>

#include "tests/support/trial.h"

namespace nnd {
namespace {

using enum OperandType;
using enum OpType;

/// Each step takes `x_`, an image of `channels_`, to another.
class OpenGraphMaker : tuned::Trial {
 public:
  explicit OpenGraphMaker(uint64_t seed) : random_(seed), channels_(1 + Below(9)) {}

  GraphCase Make() {
    x_ = RandomInput({1, 7, 11, channels_});
    operand(x_).shape = {kUnknownDim, kUnknownDim, kUnknownDim, channels_};
    using M = OpenGraphMaker;
    constexpr void (M::* kSteps[])() = {
        &M::Convolve, &M::Convolve, &M::ConvolvePlanes, &M::PadImage,  &M::Crop,   &M::Halve,
        &M::Join,     &M::Swap,     &M::Attend,         &M::Normalize, &M::Shrink, &M::Enlarge,
        &M::Mask,     &M::Pick,     &M::Rescale,        &M::Recur};
    for (int steps = 2 + Below(5); steps > 0; --steps) (this->*kSteps[Below(std::size(kSteps))])();
    return Finish();
  }

 private:
  int32_t Below(size_t limit) { return static_cast<int32_t>(random_() % limit); }
  uint32_t Ints(const std::vector<int32_t>& values) { return Int32Vector(values); }
  uint32_t Binary(OpType type, uint32_t a, uint32_t b) { return Apply(type, {a, b, Int32(0)}); }
  uint32_t Permute(uint32_t x, const std::vector<int32_t>& order) {
    return Apply(kTranspose, {x, Ints(order)});
  }
  uint32_t Concat(std::vector<uint32_t> parts, int32_t axis = 0) {
    parts.push_back(Int32(axis));
    return Apply(kConcatenation, parts);
  }
  uint32_t ShapeOf(uint32_t x) { return Run(kShape, {x}, {{kTensorInt32}})[0]; }
  uint32_t Dim(int32_t axis) { return Apply(kGather, {ShapeOf(x_), Int32(0), Ints({axis})}); }
  uint32_t Slice(uint32_t x, int32_t axis, uint32_t begin, uint32_t end, int32_t step = 1) {
    return Apply(kSliceAxes, {x, begin, end, Ints({axis}), Ints({step})});
  }

  void Convolve() {
    const int32_t side = 1 + 2 * Below(2);
    const int32_t stride = 1 + Below(2);
    const bool depthwise = Below(3) == 0;
    const int32_t outputs = depthwise || Below(2) == 0 ? channels_ : 1 + Below(20);
    std::vector inputs{x_,
                       RandomConstant({depthwise ? 1 : outputs, side, side, channels_}),
                       RandomConstant({outputs}),
                       Int32(Below(4) == 0 ? 2 : 1),
                       Int32(stride),
                       Int32(stride)};
    if (depthwise) inputs.push_back(Int32(1));
    inputs.push_back(Int32(Below(2)));
    const uint32_t y = Apply(depthwise ? kDepthwiseConv2d : kConv2d, inputs);
    x_ = outputs == channels_ && stride == 1 && side == 1 ? Binary(kAdd, y, x_) : y;
    channels_ = outputs;
  }

  /// Channels first, with a slice of them on the way.
  void ConvolvePlanes() {
    const int32_t outputs = 2 + Below(6);
    const int32_t stride = 1 + Below(2);
    const bool transposed = Below(3) == 0;
    std::vector inputs{Permute(x_, {0, 3, 1, 2}),
                       RandomConstant(transposed ? Shape{channels_, outputs, 3, 2}
                                                 : Shape{outputs, channels_, 3, 2}),
                       RandomConstant({outputs}),
                       Ints({stride, stride}),
                       Ints({1, 1}),
                       Ints({1, 0, 1, 1}),
                       Int32(Below(2)),
                       Int32(1)};
    if (transposed) inputs.insert(inputs.end(), {Ints({0, 0}), Omitted(kTensorInt32)});
    const uint32_t y = Apply(transposed ? kTransposeConvNd : kConvNd, inputs);
    x_ = Permute(Apply(kTanh, {Slice(y, 1, Ints({1}), Ints({INT32_MAX}))}), {0, 2, 3, 1});
    channels_ = outputs - 1;
  }

  void PadImage() {
    const uint32_t computed = Apply(kMod, {Dim(2), Ints({3}), Bool(false)});
    const uint32_t margins = Concat(
        {Ints({0, 0, Below(2), Below(3)}), Below(2) == 0 ? computed : Ints({1}), Ints({1, 0, 0})});
    x_ = Apply(kPad, {x_, Apply(kReshape, {margins, Ints({4, 2})})});
  }

  void Crop() {
    const int32_t axis = 1 + Below(2);
    const int32_t kind = Below(3);
    x_ = kind == 0   ? Slice(x_, axis, Ints({-1}), Ints({INT32_MIN}), -1)
         : kind == 1 ? Slice(x_, axis, Ints({Below(2)}), Ints({2 + Below(6)}), 1 + Below(2))
                     : Slice(x_, axis, Binary(kDiv, Dim(3 - axis), Ints({4})), Dim(axis));
  }

  void Halve() {
    const auto parts =
        Run(kSplit, {Concat({x_, Apply(kTanh, {x_})}, 1 + Below(2)), Int32(-1), Int32(1)}, {{}});
    const auto halves =
        Run(kSplit, {Concat({parts[0], Apply(kAbs, parts)}, 3), Int32(3), Int32(2)}, {{}, {}});
    x_ = Binary(kSub, halves[0], Apply(kLogistic, {halves[1]}));
  }

  void Join() { x_ = Concat({x_, Apply(kNeg, {x_})}, Below(3)); }
  void Swap() {
    x_ = Permute(x_, Below(2) == 0 ? std::vector{0, 2, 1, 3} : std::vector{1, 0, 2, 3});
  }

  void Attend() {
    const uint32_t keys = Binary(kMul, Permute(x_, {0, 1, 3, 2}), FloatTensor({1}, {0.25F}));
    const uint32_t queries = Apply(kMatMul, {x_, RandomConstant({channels_, channels_})});
    const uint32_t scores = Apply(kMatMul, {Apply(kTanh, {queries}), keys});
    x_ = Apply(kMatMul, {Apply(kSoftmax, {scores, Float32(1)}), x_});
  }

  void Normalize() {
    const uint32_t axes = Below(2) == 0 ? Ints({Below(4)}) : Ints({Below(2), 2});
    x_ = Binary(kSub, x_, Apply(kMean, {x_, axes, Int32(1)}));
    if (Below(2) == 0) x_ = Apply(kSoftmax, {x_, Float32(1), Int32(Below(4))});
  }

  void Shrink() {
    x_ = Apply(Below(2) == 0 ? kMaxPool2d : kAveragePool2d,
               {x_, Int32(1), Int32(2), Int32(2), Int32(3), Int32(2), Int32(0)});
  }

  void Enlarge() {
    x_ = Below(2) == 0
             ? Apply(kTile,
                     {x_, Concat({Ints({1, 2}), Apply(kMinimum, {Dim(1), Ints({3})}), Ints({1})})})
             : Apply(kResizeBilinear, {x_, Binary(kAdd, Dim(2), Ints({3})), Dim(1)});
  }

  /// Adds a ramp as long as one axis, through a flat view.
  void Mask() {
    const uint32_t count = Binary(kMul, Dim(1), Dim(2));
    const uint32_t ramp = Run(kCast, {Apply(kRange, {Ints({0}), count, Ints({1})})}, {{}})[0];
    const uint32_t column = Apply(kTanh, {Apply(kExpandDims, {ramp, Int32(1)})});
    const uint32_t flat = Apply(kReshape, {x_, Concat({Dim(0), count, Ints({channels_})})});
    x_ = Apply(kReshape, {Binary(kAdd, flat, column), ShapeOf(x_)});
  }

  /// Keeps some columns, which only a run shows: their number comes from data.
  void Pick() {
    const uint32_t numbers = Apply(kRange, {Ints({0}), Dim(2), Ints({1})});
    const uint32_t odd =
        Apply(kNonZero, {Apply(kMod, {numbers, Ints({2 + Below(2)}), Bool(false)})});
    x_ = Apply(kTake, {x_, Apply(kReshape, {odd, Ints({-1})}), Int32(2), Int32(0)});
  }

  void Rescale() {
    const uint32_t width = Run(kCast, {Binary(kAdd, Dim(2), Ints({1}))}, {{}})[0];
    x_ = Binary(kDiv, x_, Apply(kSqrt, {width}));
  }

  void Recur() {
    const int32_t units = 1 + Below(5);
    const uint32_t steps =
        Apply(kReshape, {x_, Concat({Binary(kMul, Dim(0), Dim(1)), Dim(2), Ints({channels_})})});
    const auto outputs = Run(
        kSequenceGru,
        {steps, RandomConstant({1, 3 * units, channels_}), RandomConstant({1, 3 * units, units}),
         Omitted(kTensorFloat32), Omitted(kTensorInt32), Omitted(kTensorFloat32), Int32(Below(2)),
         Float32(0), Ints({0, 1}), FloatTensor({4}, {0, 0, 0, 0}), Bool(true)},
        {{}, {}});
    x_ = outputs[0];
    channels_ = units;
  }

  std::mt19937_64 random_;
  int32_t channels_;
  uint32_t x_ = 0;
};

}  // namespace

GraphCase RandomOpenGraph(uint64_t seed) { return OpenGraphMaker(seed).Make(); }

}  // namespace nnd
