// Elementwise arithmetic, comparisons and SELECT of int32 and int64, as in masks and positions.
#include <algorithm>
#include <array>
#include <functional>
#include <type_traits>

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {
namespace {

constexpr size_t kMaxOperands = 3;

/// Along a row, each input either advances or repeats one value.
struct IntegerRow {
  std::array<const std::byte*, kMaxOperands> inputs;
  std::array<int64_t, kMaxOperands> steps;
  std::byte* output;
  int64_t count;

  template <typename T>
  T At(size_t input, int64_t i) const {
    return reinterpret_cast<const T*>(inputs[input])[i * steps[input]];
  }
};
using IntegerRowKernel = void (*)(IntegerRow row);

template <typename T, typename Compute>
void CombineIntegers(IntegerRow row) {
  using Value =
      std::conditional_t<std::is_same_v<std::invoke_result_t<Compute, T, T>, bool>, uint8_t, T>;
  for (int64_t i = 0; i < row.count; ++i) {
    reinterpret_cast<Value*>(row.output)[i] = Compute()(row.At<T>(0, i), row.At<T>(1, i));
  }
}

template <typename T>
void SelectIntegers(IntegerRow row) {
  for (int64_t i = 0; i < row.count; ++i) {
    const T a = row.At<T>(1, i);
    const T b = row.At<T>(2, i);
    reinterpret_cast<T*>(row.output)[i] = row.At<uint8_t>(0, i) != 0 ? a : b;
  }
}

template <typename T>
IntegerRowKernel FindIntegerRowKernel(OpType type) {
  using enum OpType;
  using Wrapping = std::make_unsigned_t<T>;
  switch (type) {
    case kAdd: return CombineIntegers<Wrapping, std::plus<>>;
    case kSub: return CombineIntegers<Wrapping, std::minus<>>;
    case kMul: return CombineIntegers<Wrapping, std::multiplies<>>;
    case kMaximum: return CombineIntegers<T, decltype([](T a, T b) { return std::max(a, b); })>;
    case kMinimum: return CombineIntegers<T, decltype([](T a, T b) { return std::min(a, b); })>;
    case kEqual: return CombineIntegers<T, std::equal_to<>>;
    case kNotEqual: return CombineIntegers<T, std::not_equal_to<>>;
    case kLess: return CombineIntegers<T, std::less<>>;
    case kLessEqual: return CombineIntegers<T, std::less_equal<>>;
    case kGreater: return CombineIntegers<T, std::greater<>>;
    case kGreaterEqual: return CombineIntegers<T, std::greater_equal<>>;
    default: return SelectIntegers<T>;
  }
}

class IntegerKernel final : public PreparedKernel {
 public:
  IntegerKernel(const KernelRequest& request, size_t inputs, IntegerRowKernel kernel)
      : inputs_(inputs),
        kernel_(kernel),
        elements_(request.output(0).shape.elements()),
        output_bytes_(ElementBytes(request.output(0).type)) {
    const Shape& shape = request.output(0).shape;
    std::array<int64_t, kMaxOperands> sizes{1, 1, 1};
    for (size_t back = 1; back <= shape.rank(); ++back) {
      Axis axis{shape[shape.rank() - back]};
      if (axis.size == 1) continue;
      bool continues = !axes_.empty();
      for (size_t i = 0; i < inputs; ++i) {
        const Shape& own = request.input(i).shape;
        if (back <= own.rank() && own[own.rank() - back] != 1) {
          axis.strides[i] = std::exchange(sizes[i], sizes[i] * axis.size);
        }
        continues = continues && axis.strides[i] == axes_.back().strides[i] * axes_.back().size;
      }
      if (continues) {
        axes_.back().size *= axis.size;
      } else {
        axes_.push_back(axis);
      }
    }
    if (axes_.empty()) axes_.push_back({1});
    for (size_t i = 0; i < inputs; ++i) input_bytes_[i] = ElementBytes(request.input(i).type);
  }

  std::string_view name() const override { return "integers"; }

  Status Run(const Frame& frame) const override {
    frame.team().For(elements_, 0.4, [&](int64_t begin, int64_t end, int) {
      while (begin < end) {
        IntegerRow row{.steps = axes_[0].strides,
                       .output = frame.output(0) + begin * output_bytes_,
                       .count = std::min(end - begin, axes_[0].size - begin % axes_[0].size)};
        for (size_t i = 0; i < inputs_; ++i) row.inputs[i] = frame.input(i);
        int64_t rest = begin;
        for (const Axis& axis : axes_) {
          const int64_t index = rest % axis.size;
          rest /= axis.size;
          for (size_t i = 0; i < inputs_; ++i)
            row.inputs[i] += index * axis.strides[i] * input_bytes_[i];
        }
        kernel_(row);
        begin += row.count;
      }
    });
    return {};
  }

 private:
  struct Axis {
    int64_t size;
    std::array<int64_t, kMaxOperands> strides{};
  };

  const size_t inputs_;
  const IntegerRowKernel kernel_;
  const int64_t elements_;
  const int64_t output_bytes_;
  std::array<int64_t, kMaxOperands> input_bytes_{};
  std::vector<Axis> axes_;  // The innermost first.
};

}  // namespace

MadeKernel MakeIntegerKernel(const KernelRequest& request) {
  const bool selects = request.node.is(OpType::kSelect);
  const size_t inputs = selects ? 3 : 2;
  const OperandType type = request.input(1).type;
  const auto plain = [&](const Operand& tensor) {
    return tensor.type == type && tensor.quantization == Quantization();
  };
  const Operand& output = request.output(0);
  if ((type != OperandType::kTensorInt32 && type != OperandType::kTensorInt64) ||
      !plain(request.input(1)) || !plain(request.input(selects ? 2 : 0)) ||
      !(plain(output) || output.type == OperandType::kTensorBool8)) {
    return nullptr;
  }
  if (request.node.inputs.size() > inputs) {
    const Result<Activation> activation =
        ParseActivation(*NodeOperation(request.network, request.node), 2);
    if (!activation.ok() || *activation != Activation::kNone) return nullptr;
  }
  return std::make_unique<IntegerKernel>(request, inputs,
                                         type == OperandType::kTensorInt32
                                             ? FindIntegerRowKernel<int32_t>(request.node.type)
                                             : FindIntegerRowKernel<int64_t>(request.node.type));
}

}  // namespace nnd::tuned
