#include "client_lib/importers/onnx/weights.h"

#include <algorithm>
#include <cstring>

#include "core/memory/buffer.h"

namespace nnd::onnx {
namespace {

/// Transposes a matrix whose rows lie `from_stride` and `to_stride` elements apart, in tiles that
/// fit the cache. Elements may be unaligned.
template <size_t kSize>
void TransposeMatrix(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  constexpr int64_t kTile = 32;
  for (int64_t top = 0; top < rows; top += kTile) {
    const int64_t bottom = std::min(top + kTile, rows);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = top; row < bottom; ++row) {
        std::memcpy(to + (column * to_stride + row) * kSize,
                    from + (row * from_stride + column) * kSize, kSize);
      }
    }
  }
}

/// Fills `to`, whose axis i is axis `order[i]` of `source`. Requires: that moves some element.
void Permute(const Operand& source, List<int64_t> order, const Shape& shape, std::byte* to) {
  const size_t rank = shape.rank();
  const size_t size = ElementBytes(source.type);
  const auto from_stride = [&](size_t axis) {
    return source.shape.elements(order[axis] + 1, rank);
  };
  // Matrices span the axis that is contiguous in the result, and the one that is in the source.
  size_t rows = rank - 1;
  while (shape[rows] == 1) --rows;
  size_t columns = 0;
  while (shape[columns] == 1 || from_stride(columns) != 1) ++columns;
  const int64_t width = columns == rows ? 1 : shape[columns];
  const auto transpose = size == 1   ? TransposeMatrix<1>
                         : size == 2 ? TransposeMatrix<2>
                         : size == 4 ? TransposeMatrix<4>
                                     : TransposeMatrix<8>;
  int64_t from_strides[kMaxRank];
  int64_t to_strides[kMaxRank];
  for (size_t axis = 0; axis < rank; ++axis) {
    from_strides[axis] = from_stride(axis);
    to_strides[axis] = shape.elements(axis + 1, rank);
  }
  const int64_t matrices = shape.elements() / shape[rows] / width;
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    int64_t from_offset = 0;
    int64_t to_offset = 0;
    int64_t rest = matrix;
    for (size_t axis = rank; axis-- > 0;) {
      if (axis == rows || axis == columns) continue;
      from_offset += rest % shape[axis] * from_strides[axis];
      to_offset += rest % shape[axis] * to_strides[axis];
      rest /= shape[axis];
    }
    transpose(source.value.data() + from_offset * size, from_strides[rows], to + to_offset * size,
              to_strides[columns], shape[rows], width);
  }
}

/// Gives `operand` storage of its own, and returns that.
Result<std::byte*> Reallocate(Operand& operand) {
  NND_ASSIGN(Buffer buffer, Buffer::Allocate(operand.value.size(), nullptr, "weights"));
  const auto owner = std::make_shared<const Buffer>(std::move(buffer));
  operand.value = Bytes({owner->data(), owner->size()}, owner);
  return owner->data();
}

Value TransposeConstant(Value x, List<int64_t> order) {
  Emitter& g = x.emitter();
  Operand result = x.operand();
  std::vector<int64_t> moved;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    result.shape[axis] = x.dim(order[axis]);
    if (result.shape[axis] != 1) moved.push_back(order[axis]);
    if (!result.quantization.channel_scales.empty() &&
        order[axis] == x.operand().quantization.channel_dim) {
      result.quantization.channel_dim = axis;
    }
  }
  if (x.elements() == 0 || std::is_sorted(moved.begin(), moved.end())) return g.Add(result);
  const std::vector<int64_t> key(order.begin(), order.end());
  if (const auto known = g.Derived(x, key)) {
    result.value = *known;
    return g.Add(std::move(result));
  }
  const Result<std::byte*> storage = Reallocate(result);
  if (!storage.ok()) return g.Fail(storage.status());
  Permute(x.operand(), order, result.shape, *storage);
  return g.AddDerived(x, key, std::move(result));
}

/// The inputs of the operation of `type` that computes `x` from a constant.
std::optional<std::vector<Value>> FromConstant(Value x, OpType type) {
  auto inputs = x.emitter().WrittenBy(x, type);
  return inputs && inputs->front().constant() ? inputs : std::nullopt;
}

/// The constant whose converted values `x` holds.
std::optional<Value> StoredForm(Value x) {
  auto inputs = FromConstant(x, kDequantize);
  if (!inputs) inputs = FromConstant(x, kCast);
  return inputs ? std::optional(inputs->front()) : std::nullopt;
}

/// Converts `stored` in the way that gave `model`.
Value ConvertedLike(Value model, Value stored) {
  return Emit(*model.emitter().Writer(model), {stored}, model.Like(stored.shape()));
}

}  // namespace

bool IsWeight(Value x) { return x.constant() || FromConstant(x, kTranspose) || StoredForm(x); }

Value Rearrange(Value x, List<int64_t> order) {
  if (x.rank() != std::ssize(order) || !IsWeight(x)) return Transpose(x, order);
  if (x.constant()) return TransposeConstant(x, order);
  if (const auto stored = StoredForm(x)) return ConvertedLike(x, TransposeConstant(*stored, order));
  const std::vector<Value> inputs = *FromConstant(x, kTranspose);
  const std::vector<int64_t> earlier = *inputs[1].ints();
  std::vector<int64_t> combined;
  for (const int64_t axis : order) combined.push_back(earlier[axis]);
  return TransposeConstant(inputs[0], combined);
}

Value WithUnitHeight(Value x) {
  const auto constant = StoredForm(x);
  if (!constant || x.rank() != 3) return Unsqueeze(x, {2});
  Operand stored = constant->operand();
  stored.shape = {x.dim(0), x.dim(1), 1, x.dim(2)};
  if (stored.quantization.channel_dim == 2) stored.quantization.channel_dim = 3;
  return ConvertedLike(x, x.emitter().Add(std::move(stored)));
}

}  // namespace nnd::onnx
