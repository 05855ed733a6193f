// The vocabulary that operators are lowered in. Each function has ONNX's meaning, picks NNAPI's
// operation where one says the same, and works for unknown shapes and ranks.
#pragma once

#include "client_lib/importers/emitter/emitter.h"

namespace nnd::emit {

/// One operation with one output, on the emitter of its first input.
Value Emit(OpType type, List<Value> inputs, const Declaration& output);

// Constants.

/// Scalar parameters. Integers are clamped to the range of int32.
Value IntParameter(Emitter& g, int64_t value);
Value BoolParameter(Emitter& g, bool value);
/// FLOAT32, or FLOAT16 if `tensor_type` is.
Value FloatParameter(Emitter& g, float value,
                     OperandType tensor_type = OperandType::kTensorFloat32);
Value Omitted(Emitter& g, OperandType type);
/// Tensors of rank 1.
Value Int32s(Emitter& g, List<int64_t> values);
Value Int64s(Emitter& g, List<int64_t> values);
Value Float32s(Emitter& g, List<float> values);
Value Zeros(Emitter& g, OperandType type, int64_t count);
/// A tensor of rank 0. Requires: an integer `type` can hold `value`.
Value Number(Emitter& g, OperandType type, double value);
inline Value NumberLike(Value x, double value) { return Number(x.emitter(), x.type(), value); }

// Types.

bool IsFloat(OperandType type);
/// Whether `type` is an integer of 8 or 16 bits.
bool IsNarrow(OperandType type);
/// Integers wrap; floats are truncated.
Value Cast(Value x, OperandType type);
/// The same stored integers, read with another quantization.
Value Reinterpret(Value x, float scale, int32_t zero_point);
/// Without the quantization that QuantizeLinear and its kin leave on their results.
Value Plain(Value x);
/// Narrow integers as int32, because the quantized types' arithmetic saturates.
Value Widen(Value x);
/// Integers as the narrowest float that holds them, as far as one does.
Value AsFloat(Value x);

// Element by element, with broadcasting.

Value Unary(OpType type, Value x);
/// Comparisons give booleans. `parameters` follow the two tensors.
Value Binary(OpType type, Value a, Value b, List<Value> parameters = {});
inline Value Binary(OpType type, Value a, double b) { return Binary(type, a, NumberLike(a, b)); }
Value Select(Value condition, Value if_true, Value if_false);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
/// Integers are truncated.
Value operator/(Value a, Value b);
Value operator+(Value a, double b);
/// Adds nothing to the graph if `b` is 1.
Value operator*(Value a, double b);

// Matrix products, as NumPy's.

/// What is known of the result's shape.
Shape ProductShape(Value a, Value b);
Value MatMul(Value a, Value b);

// Shapes, as int64 tensors of rank 1. They are constants where the shape is known.

Value ShapeOf(Value x);
Value Dim(Value x, int64_t axis);
/// The dimensions in [first, last), which count like Python's slices.
Value Dims(Value x, int64_t first, int64_t last = INT32_MAX);
/// The product of those.
Value DimProduct(Value x, int64_t first, int64_t last = INT32_MAX);
/// 0, 1, ... up to `count`, which has one element.
Value Iota(Value count);

// Moving data. These keep quantization.

/// One dimension may be -1; a 0 is a 0.
Value Reshape(Value x, Value shape);
Value Reshape(Value x, List<int64_t> shape);
Value Unsqueeze(Value x, List<int64_t> axes);
Value Squeeze(Value x, List<int64_t> axes);
Value Transpose(Value x, List<int64_t> order);
/// `x`, declared with `rank` if its own is not known. With another, the run fails.
Value WithRank(Value x, int64_t rank);
Value BroadcastTo(Value x, Value shape);
Value Concat(List<Value> parts, int64_t axis = 0);
/// `sizes` may be omitted, for equal parts; the last may then be shorter.
std::vector<Value> Split(Value x, int64_t axis, int64_t count, Value sizes);
/// `axes` and `steps` may be omitted.
Value Slice(Value x, Value starts, Value ends, Value axes, Value steps);
Value Slice(Value x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
inline Value Reverse(Value x, int64_t axis) { return Slice(x, axis, -1, INT64_MIN, -1); }
Value Take(Value x, int64_t axis, Value indices);
/// PAD_MODE's codes.
enum class PadFill : int32_t { kConstant = 0, kReflect, kSymmetric, kEdge, kWrap };
/// `pads` has all begins, then all ends. `value` may be omitted.
Value Pad(Value x, Value pads, Value value, PadFill fill = PadFill::kConstant);

// Reductions, with MEAN or a REDUCE_ operation.

/// first, first + 1, ... last - 1.
std::vector<int64_t> AxisRange(int64_t first, int64_t last);
Value AllAxes(Value x);
Value Reduce(OpType type, Value x, Value axes, bool keep_dims);
Value Reduce(OpType type, Value x, List<int64_t> axes, bool keep_dims);
/// Along the first axis.
Value CumulativeSum(Value x);
/// SOFTMAX or LOG_SOFTMAX.
Value Softmax(OpType type, Value x, int64_t axis);

}  // namespace nnd::emit
