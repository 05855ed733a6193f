#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// `matrix` has a row of floats for each of `scales`.
Result<Bytes> ScaleRows(std::span<const float> scales, const Bytes& matrix, const Target& target) {
  NND_ASSIGN(const NewConstant scaled, NewConstant::Allocate(matrix.size(), target.account));
  const size_t size = matrix.as<float>().size() / scales.size();
  const float* from = matrix.as<float>().data();
  auto* to = scaled.as<float>();
  for (const float scale : scales) {
    for (size_t i = 0; i < size; ++i) *to++ = *from++ * scale;
  }
  return scaled.bytes;
}

/// An image that is another one with zeros around it.
struct PaddedImage {
  TensorId inner = 0;
  Dims shape;  // Of the inner one.
  std::array<Size, 4> before{};
};

bool IsRealZero(const Network& network, TensorId value, const Operand& image) {
  if (!network.constant(value) || network.elements(value) != 1) return false;
  if (IsFloat32(image)) return network.FloatValue(value) == 0.0F;
  return network[value].value.as<uint8_t>()[0] ==
         static_cast<uint8_t>(image.quantization.zero_point);
}

std::optional<PaddedImage> FindPadding(const Rewriter& rewriter, TensorId image,
                                       const Dims& shape) {
  const Network& network = rewriter.network();
  const Node* producer = rewriter.producer<Rearrangement>(image);
  if (producer == nullptr) return std::nullopt;
  const Region* content = nullptr;
  for (const Region& region : producer->as<Rearrangement>()->regions) {
    if (IsRealZero(network, producer->inputs[region.input], network[image])) continue;
    if (std::exchange(content, &region) != nullptr) return std::nullopt;
  }
  if (content == nullptr || producer->as<Rearrangement>()->regions.size() == 1) return std::nullopt;
  PaddedImage padded{producer->inputs[content->input], shape};
  Size last = content->to;
  for (const Loop& loop : content->loops) last += (loop.size - 1) * loop.to_stride;
  const AxisSizes strides = DenseStrides(shape);
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    padded.before[axis] = content->to / strides[axis] % shape[axis];
    padded.shape[axis] = last / strides[axis] % shape[axis] - padded.before[axis] + 1;
    if (padded.shape[axis] < 1) return std::nullopt;
  }
  if (content->loops != BoxRegion(padded.shape, DenseStrides(padded.shape), strides).loops ||
      content->elements() != network.elements(padded.inner) ||
      !network.SameEncoding(padded.inner, image)) {
    return std::nullopt;
  }
  return padded;
}

bool HasKernel(const Rewriter& rewriter, const Node& node) {
  const Network& network = rewriter.network();
  return HasConvolutionKernel(*node.as<Convolution>(), network[node.inputs[0]],
                              network[node.outputs[0]], rewriter.target().isa);
}

void AbsorbPadding(const Rewriter& rewriter, Node& node) {
  if (node.as<Convolution>()->transposed) return;
  Geometry geometry = GeometryOf(*node.as<Convolution>());
  Dims& image = geometry.input;
  const std::optional<PaddedImage> padded = FindPadding(rewriter, node.inputs[0], image);
  if (!padded || padded->shape[0] != image[0] || padded->shape[3] != image[3]) return;
  for (const size_t axis : {1, 2}) {
    geometry.pad_before[axis - 1] += padded->before[axis];
    geometry.pad_after[axis - 1] += image[axis] - padded->shape[axis] - padded->before[axis];
    image[axis] = padded->shape[axis];
  }
  Node fused = node;
  SetGeometry(*fused.as<Convolution>(), geometry);
  fused.inputs[0] = padded->inner;
  if (HasKernel(rewriter, fused)) node = std::move(fused);
}

/// What clamping to `first` and then to `second` amounts to.
Range<float> Then(Range<float> first, Range<float> second) {
  return {second.Clamp(first.min), second.Clamp(first.max)};
}

/// Folds a chain of one function into the convolution that gives one of its arguments.
class Epilogue {
 public:
  Epilogue(Rewriter& rewriter, const Node& chain, const Node& convolution, size_t side)
      : rewriter_(rewriter),
        network_(rewriter.network()),
        node_(chain),
        chain_(*chain.as<Chain>()),
        term_(*chain_.single_function()),
        side_(side),
        fused_(convolution),
        c_(*fused_.as<Convolution>()) {}

  Result<bool> FuseIntoConvolution() {
    const TensorId result = std::exchange(fused_.outputs[0], node_.outputs[0]);
    NND_ASSIGN(const bool absorbed, Absorb(result));
    if (!absorbed || !HasKernel(rewriter_, fused_)) return false;
    // It moves here, where a residual is sure to be ready.
    rewriter_.Emit(std::move(fused_));
    return true;
  }

 private:
  Result<bool> Absorb(TensorId result) {
    const Range<float> clamp{term_.params.min, term_.params.max};
    if (term_.is(Function::kLookUp)) return AbsorbTable(result);
    if (c_.activation) return false;
    if (term_.function > Function::kAffine && term_.function <= Function::kElu) {
      c_.activation = {term_.function, term_.params};
      return true;
    }
    if (term_.is_clamp()) {
      Range<float>& last = c_.residual ? c_.residual->clamp : c_.clamp;
      last = Then(last, clamp);
      return true;
    }
    if (c_.residual) return false;
    if (term_.is(Function::kAddBytes)) return AbsorbByteSum(result);
    const bool adds = term_.is(Function::kAdd);
    if (adds && !network_.constant(other()) && chain_.loads_whole(other_term())) {
      AbsorbResidual({.clamp = clamp});
      return true;
    }
    if (!IsFloat32(c_.filter) || c_.clamp.min > kUnbounded.min || c_.clamp.max < kUnbounded.max) {
      return false;
    }
    c_.clamp = clamp;
    std::vector<float> scales(c_.output.channels, term_.params.scale);
    std::vector<float> offsets(c_.output.channels, term_.params.offset);
    if (!term_.is(Function::kAffine) && !ReadChannelMap(scales, offsets)) return false;
    NND_TRY(MapChannels(scales, offsets));
    return true;
  }

  const Term& other_term() const { return chain_.terms[term_.arguments[1 - side_]]; }
  TensorId other() const { return node_.inputs[other_term().load->input]; }

  /// Fills in the map, if the term combines each channel with a constant.
  bool ReadChannelMap(std::vector<float>& scales, std::vector<float>& offsets) const {
    if (term_.arguments.size() != 2 || !network_.constant(other())) return false;
    const Broadcast& load = *other_term().load;
    if (load.repeat != 1 || c_.output.channels % load.period != 0) return false;
    for (size_t channel = 0; channel < scales.size(); ++channel) {
      const float value = network_[other()].value.as<float>()[channel % load.period.Fix()];
      if (term_.is(Function::kAdd)) {
        offsets[channel] = value;
      } else if (term_.is(Function::kSubtract)) {
        scales[channel] = side_ == 0 ? 1 : -1;
        offsets[channel] = side_ == 0 ? -value : value;
      } else if (term_.is(Function::kMultiply)) {
        scales[channel] = value;
      } else if (term_.is(Function::kDivide) && side_ == 0) {
        scales[channel] = 1 / value;
      } else {
        return false;
      }
      if (!std::isfinite(scales[channel])) return false;
    }
    return true;
  }

  Status MapChannels(std::span<const float> scales, std::span<const float> offsets) {
    const auto& account = rewriter_.target().account;
    NND_ASSIGN(const NewConstant bias, NewConstant::Allocate(scales.size_bytes(), account));
    for (size_t channel = 0; channel < scales.size(); ++channel) {
      bias.as<float>()[channel] = c_.bias.as<float>()[channel] * scales[channel] + offsets[channel];
    }
    c_.bias = bias.bytes;
    if (std::ranges::count(scales, 1.0F) == std::ssize(scales)) return {};
    return c_.filter.weights.Add(
        std::bind_front(ScaleRows, std::vector(scales.begin(), scales.end())), rewriter_.target(),
        "scale rows", scales);
  }

  bool AbsorbTable(TensorId result) {
    if (network_[result].type != network_[node_.outputs[0]].type) return false;
    if (!c_.activation) {
      c_.activation = {Function::kLookUp, {}, term_.table, network_[result].quantization};
      return true;
    }
    std::vector<uint8_t> both;
    for (const uint8_t first : c_.activation->table.as<uint8_t>()) {
      both.push_back(term_.table.as<uint8_t>()[first]);
    }
    c_.activation->table = Bytes::Of(both);
    return true;
  }

  bool AbsorbByteSum(TensorId result) {
    const Operand& sum = network_[node_.outputs[0]];
    if (!chain_.loads_whole(other_term()) || network_[other()].type != sum.type ||
        network_[result].type != sum.type) {
      return false;
    }
    // The term must mean what the tensors' own scales say, with neither side negated.
    const Operand& a = network_[side_ == 0 ? result : other()];
    const Operand& b = network_[side_ == 0 ? other() : result];
    const std::optional<SpanParams> plain = ByteSum(a, b, sum, kUnbounded);
    const SpanParams& params = term_.params;
    if (!plain || plain->scale != params.scale || plain->b_scale != params.b_scale ||
        plain->offset != params.offset) {
      return false;
    }
    const auto real = [&](float stored) {
      return (stored - UnsignedZeroPoint(sum)) * sum.quantization.scale;
    };
    AbsorbResidual({.clamp = {real(params.min), real(params.max)},
                    .quantization = network_[result].quantization});
    return true;
  }

  void AbsorbResidual(Residual residual) {
    const Dims shape = GeometryOf(c_).output;
    residual.channels = c_.output.channels;
    TensorId image = other();
    if (const std::optional<PaddedImage> padded = FindPadding(rewriter_, image, shape);
        padded && padded->before[3] == 0 && padded->shape.elements(0, 3) == shape.elements(0, 3)) {
      image = padded->inner;
      residual.channels = padded->shape[3].Fix();
    }
    c_.residual = std::move(residual);
    fused_.inputs.push_back(image);
  }

  Rewriter& rewriter_;
  Network& network_;
  const Node& node_;
  const Chain& chain_;
  const Term& term_;
  const size_t side_;  // Which argument of the term the convolution gives.
  Node fused_;
  Convolution& c_;
};

Result<bool> FuseIntoConvolution(Rewriter& rewriter, Node& node) {
  if (node.as<Convolution>() != nullptr) AbsorbPadding(rewriter, node);
  const Chain* chain = node.as<Chain>();
  const Term* term = chain != nullptr && chain->columns == 0 ? chain->single_function() : nullptr;
  if (term == nullptr || term->arguments.size() > 2) return false;
  for (size_t side = 0; side < term->arguments.size(); ++side) {
    const Term& argument = chain->terms[term->arguments[side]];
    const Node* producer =
        rewriter.private_producer<Convolution>(node.inputs[argument.load->input]);
    if (producer == nullptr || !chain->loads_whole(argument)) continue;
    NND_ASSIGN(const bool fused, Epilogue(rewriter, node, *producer, side).FuseIntoConvolution());
    if (fused) return true;
  }
  return false;
}

}  // namespace

Status FuseIntoConvolutions(Network& network, const Target& target) {
  return Rewriter::Run(network, target, FuseIntoConvolution);
}

}  // namespace nnd::tuned
