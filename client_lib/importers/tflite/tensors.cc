#include "client_lib/importers/tflite/tensors.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/base/errors.h"
#include "core/ops/validate.h"

namespace nnd::tflite {
namespace {

using enum OperandType;

Result<OperandType> OperandTypeOf(TensorType type) {
  switch (type) {
    case TensorType::kFloat32: return kTensorFloat32;
    case TensorType::kFloat16: return kTensorFloat16;
    case TensorType::kFloat64: return kTensorFloat64;
    case TensorType::kInt32: return kTensorInt32;
    case TensorType::kInt64: return kTensorInt64;
    case TensorType::kBool: return kTensorBool8;
    case TensorType::kUint8: return kTensorQuant8Asymm;
    case TensorType::kInt4:
    case TensorType::kInt8: return kTensorQuant8AsymmSigned;
    case TensorType::kInt16: return kTensorQuant16Symm;
    case TensorType::kUint16: return kTensorQuant16Asymm;
    default: return Unsupported("{} tensors", TypeName(type));
  }
}

bool IsSymmetricWeights(const TensorDef& tensor) {
  return (tensor.type == TensorType::kInt8 || tensor.type == TensorType::kInt4) &&
         IsConstant(tensor) &&
         std::ranges::count(tensor.zero_points, 0) == std::ssize(tensor.zero_points);
}

Status CheckForeignQuantization(const TensorDef& tensor, OperandType type) {
  if (tensor.zero_points.size() > 1 && tensor.zero_points.size() != tensor.scales.size()) {
    return BadData("it has {} zero points for {} scales", tensor.zero_points.size(),
                   tensor.scales.size());
  }
  const int64_t count = int64_t{1} << (8 * ElementBytes(type));
  const int64_t min = type == kTensorQuant8Asymm || type == kTensorQuant16Asymm ? 0 : -count / 2;
  for (const int64_t zero_point : tensor.zero_points) {
    if (zero_point < min || zero_point >= min + count) {
      return BadData("its zero point is {}, expected {} to {}", zero_point, min, min + count - 1);
    }
  }
  return {};
}

Status QuantizePerChannel(const TensorDef& tensor, Operand& operand) {
  const auto axis = static_cast<uint32_t>(tensor.quantized_axis);
  if (axis >= tensor.shape.rank() || tensor.shape[axis] != std::ssize(tensor.scales)) {
    return BadData("{} scales along axis {} do not fit shape {}", tensor.scales.size(),
                   tensor.quantized_axis, ToString(tensor.shape));
  }
  operand.type = kTensorQuant8SymmPerChannel;
  operand.quantization = {.channel_scales = tensor.scales, .channel_dim = axis};
  // A channel of zeros may have been given a scale of zero.
  std::ranges::replace(operand.quantization.channel_scales, 0.F, std::numeric_limits<float>::min());
  return {};
}

Bytes Adopt(std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {*owner, owner};
}

/// Two to a byte, the low half first.
Bytes UnpackInt4(const Bytes& packed, size_t count) {
  std::vector<std::byte> values(count);
  for (size_t i = 0; i < count; ++i) {
    const int half = (static_cast<int>(packed.data()[i / 2]) >> (i % 2 * 4)) & 0xF;
    values[i] = static_cast<std::byte>((half ^ 8) - 8);
  }
  return Adopt(std::move(values));
}

/// Spreads the stored elements of a sparse tensor over a dense one.
class Densifier {
 public:
  Densifier(const TensorDef& tensor, const Operand& operand)
      : tensor_(tensor),
        levels_(tensor.sparsity.levels),
        width_(ElementBytes(operand.type)),
        dense_(SizeBytes(operand.type, operand.shape)) {}

  Result<Bytes> Run() {
    if (!Plan() || !Visit(0, 0, 0) || next_ != tensor_.data.size()) {
      return BadData("its sparse layout does not fit its shape and data");
    }
    return Adopt(std::move(dense_));
  }

 private:
  struct Loop {
    int64_t extent = 0;
    int64_t stride = 0;
  };

  /// Finds how far each level may count, and how many elements each of its steps moves.
  bool Plan() {
    const Shape& shape = tensor_.shape;
    const Sparsity& sparsity = tensor_.sparsity;
    const size_t count = shape.rank() + sparsity.block_axes.size();
    if (count != levels_.size() || count != sparsity.traversal_order.size()) return false;
    std::vector<Loop> axes;
    for (size_t i = 0; i < shape.rank(); ++i) {
      axes.push_back({shape[i], shape.elements(i + 1, shape.rank())});
    }
    for (const uint32_t axis : sparsity.block_axes) {
      const auto level = std::ranges::find(sparsity.traversal_order, std::ssize(axes));
      if (axis >= shape.rank() || level == sparsity.traversal_order.end()) return false;
      const int64_t block = levels_[level - sparsity.traversal_order.begin()].size;
      const Loop whole = axes[axis];
      if (block < 1 || whole.extent % block != 0) return false;
      axes[axis] = {whole.extent / block, whole.stride * block};
      axes.push_back({block, whole.stride});
    }
    for (const uint32_t axis : sparsity.traversal_order) {
      // Clearing each axis refuses one that is repeated.
      if (axis >= count || axes[axis].extent == 0) return false;
      loops_.push_back(std::exchange(axes[axis], {}));
    }
    return true;
  }

  /// `visit` counts the entries to `level`; `offset` is in elements of the dense tensor.
  bool Visit(size_t level, int64_t visit, int64_t offset) {
    if (level == levels_.size()) {
      if (next_ + width_ > tensor_.data.size()) return false;
      std::memcpy(&dense_[offset * width_], tensor_.data.data() + next_, width_);
      next_ += width_;
      return true;
    }
    const SparseLevel& sparse = levels_[level];
    const auto [extent, stride] = loops_[level];
    int64_t first = visit * extent;
    int64_t last = first + extent;
    if (sparse.compressed) {
      if (visit + 1 >= std::ssize(sparse.segments)) return false;
      first = sparse.segments[visit];
      last = sparse.segments[visit + 1];
      if (first < 0 || last < first || last > std::ssize(sparse.indices)) return false;
    }
    for (int64_t at = first; at < last; ++at) {
      const int64_t index = sparse.compressed ? sparse.indices[at] : at - first;
      if (index < 0 || index >= extent || last - first > extent) return false;
      if (!Visit(level + 1, at, offset + index * stride)) return false;
    }
    return true;
  }

  const TensorDef& tensor_;
  const std::vector<SparseLevel>& levels_;
  size_t width_;
  std::vector<std::byte> dense_;
  std::vector<Loop> loops_;
  size_t next_ = 0;  // In the stored bytes.
};

}  // namespace

Result<Operand> OperandOf(const TensorDef& tensor) {
  if (!tensor.unsupported.empty()) return Unsupported("{}", tensor.unsupported);
  if (tensor.type == TensorType::kInt4 && !IsConstant(tensor)) {
    return Unsupported("int4 tensors other than weights");
  }
  Operand operand{.shape = tensor.shape};
  NND_ASSIGN(operand.type, OperandTypeOf(tensor.type));
  const bool narrow = ElementBytes(operand.type) <= 2 && operand.type != kTensorFloat16 &&
                      operand.type != kTensorBool8;
  if (!narrow) return operand;
  if (HasForeignQuantization(tensor)) {
    NND_TRY(CheckForeignQuantization(tensor, operand.type));
    operand.quantization.scale = tensor.scales.size() == 1 ? tensor.scales[0] : 1;
  } else if (tensor.scales.size() > 1) {
    NND_TRY(QuantizePerChannel(tensor, operand));
  } else {
    operand.quantization = UniformQuantization(tensor);
  }
  NND_TRY(ValidateOperandType(operand).status());
  return operand;
}

bool HasForeignQuantization(const TensorDef& tensor) {
  using enum TensorType;
  if (tensor.blocks) return true;
  if (tensor.scales.size() <= 1) {
    return tensor.type == kInt16 && UniformQuantization(tensor).zero_point != 0;
  }
  const bool narrow = tensor.type == kInt4 || tensor.type == kInt8 || tensor.type == kUint8 ||
                      tensor.type == kInt16 || tensor.type == kUint16;
  return narrow && !IsSymmetricWeights(tensor);
}

Quantization UniformQuantization(const TensorDef& tensor) {
  if (tensor.scales.empty() || tensor.scales[0] == 0) return {.scale = 1};
  const int64_t zero_point = tensor.zero_points.empty() ? 0 : tensor.zero_points[0];
  return {tensor.scales[0],
          static_cast<int32_t>(std::clamp<int64_t>(zero_point, INT32_MIN, INT32_MAX))};
}

bool IsConstant(const TensorDef& tensor) {
  return tensor.shape.known() && (tensor.data.size() != 0 || tensor.shape.elements() == 0 ||
                                  !tensor.sparsity.levels.empty());
}

Result<Bytes> DenseValue(const TensorDef& tensor, const Operand& operand) {
  const bool int4 = tensor.type == TensorType::kInt4;
  if (!tensor.sparsity.levels.empty()) {
    if (int4) return Unsupported("sparse int4 weights");
    return Densifier(tensor, operand).Run();
  }
  const uint64_t size_bytes = SizeBytes(operand.type, operand.shape);
  if (const uint64_t stored = int4 ? (size_bytes + 1) / 2 : size_bytes;
      tensor.data.size() != stored) {
    return BadData("it has {} bytes, expected {} for {} {}", tensor.data.size(), stored,
                   TypeName(tensor.type), ToString(tensor.shape));
  }
  return int4 ? UnpackInt4(tensor.data, size_bytes) : tensor.data;
}

Bytes ZeroValue(const Operand& operand) {
  const int32_t fill = ElementBytes(operand.type) == 1 ? operand.quantization.zero_point : 0;
  return Adopt(std::vector(SizeBytes(operand.type, operand.shape), static_cast<std::byte>(fill)));
}

}  // namespace nnd::tflite
