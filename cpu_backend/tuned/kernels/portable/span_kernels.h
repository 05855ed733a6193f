// The kernels of Function. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/vector_math.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned {
namespace {

/// Stores `compute(i)`, a vector of T, at every i that is a multiple of kLanes below `count`.
template <typename T, typename Compute>
NND_INLINE void Generate(void* out, int64_t count, Compute compute) {
  T* const values = static_cast<T*>(out);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) Store(compute(i), values + i);
  if (i < count) StoreFirstBytes(compute(i), values + i, (count - i) * sizeof(T));
}

NND_INLINE Floats FloatsAt(const void* span, int64_t i) {
  return Load(static_cast<const float*>(span) + i);
}
NND_INLINE Ints IntsAt(const void* span, int64_t i) { return Bits<Ints>(FloatsAt(span, i)); }
NND_INLINE Ints BytesAt(const void* span, int64_t i, uint8_t flip = 0) {
  return LoadBytes(static_cast<const uint8_t*>(span) + i) ^ flip;
}

template <Function kFunction>
NND_INLINE Floats Arithmetic(Floats a, Floats b) {
  if constexpr (kFunction == Function::kAdd) return a + b;
  if constexpr (kFunction == Function::kSubtract) return a - b;
  if constexpr (kFunction == Function::kMultiply) return a * b;
  if constexpr (kFunction == Function::kDivide) return a / b;
  if constexpr (kFunction == Function::kMaximum) return IsNan(b) ? b : Max(a, b);
  if constexpr (kFunction == Function::kMinimum) return IsNan(b) ? b : Min(a, b);
  if constexpr (kFunction == Function::kPrelu) return a < Floats{} ? a * b : a;
}

template <Function kFunction>
void ClampedSpan(const void* a, const void* b, const void* c, void* out, int64_t count,
                 const SpanParams& params) {
  Generate<float>(out, count, [a, b, c, p = params](int64_t i) NND_INLINE_LAMBDA {
    Floats value = FloatsAt(a, i);
    if constexpr (kFunction == Function::kAffine) {
      value = value * p.scale + p.offset;
    } else if constexpr (kFunction == Function::kMultiplyAdd) {
      value = value * FloatsAt(b, i) + FloatsAt(c, i);
    } else {
      value = Arithmetic<kFunction>(value, FloatsAt(b, i));
    }
    return Clamp(value, Splat(p.min), Splat(p.max));
  });
}

NND_INLINE Floats Rsqrt(Floats x) { return 1.0F / Sqrt(x); }
NND_INLINE Floats Reciprocal(Floats x) { return 1.0F / x; }
NND_INLINE Floats Floor(Floats x) {
  const Floats nearest = RoundEven(x);
  return nearest > x ? nearest - 1.0F : nearest;
}
NND_INLINE Floats Ceil(Floats x) { return -Floor(-x); }
NND_INLINE Floats HardSwish(Floats x) {
  return x * (Clamp(x + 3.0F, Floats{}, Splat(6)) * (1.0F / 6));
}
NND_INLINE Floats NegativeHalfPower(Floats x) { return 1.0F / HalfPower(x); }

template <Floats (*kCompute)(Floats)>
void UnarySpan(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count,
               const SpanParams& /*params*/) {
  Generate<float>(out, count,
                  [a](int64_t i) NND_INLINE_LAMBDA { return kCompute(FloatsAt(a, i)); });
}

template <Function kFunction>
void ComparisonSpan(const void* a, const void* b, const void* /*c*/, void* out, int64_t count,
                    const SpanParams& /*params*/) {
  Generate<uint8_t>(out, count, [a, b](int64_t i) NND_INLINE_LAMBDA {
    const Floats x = FloatsAt(a, i);
    const Floats y = FloatsAt(b, i);
    if constexpr (kFunction == Function::kEqual) return ToBytes((x == y) & 1);
    if constexpr (kFunction == Function::kNotEqual) return ToBytes((x != y) & 1);
    if constexpr (kFunction == Function::kLess) return ToBytes((x < y) & 1);
    if constexpr (kFunction == Function::kLessEqual) return ToBytes((x <= y) & 1);
    if constexpr (kFunction == Function::kEqualInt32) {
      return ToBytes((IntsAt(a, i) == IntsAt(b, i)) & 1);
    }
  });
}

template <Function kFunction>
void LogicalSpan(const void* a, const void* b, const void* /*c*/, void* out, int64_t count,
                 const SpanParams& /*params*/) {
  for (int64_t i = 0; i < count; i += kVectorBytes) {
    const auto x = Load<Octets>(static_cast<const uint8_t*>(a) + i) != 0;
    const auto y = Load<Octets>(static_cast<const uint8_t*>(b) + i) != 0;
    StoreUpTo((kFunction == Function::kAnd ? x & y : x | y) & 1, static_cast<uint8_t*>(out) + i,
              count - i);
  }
}

template <Function kFunction>
void ToFloatSpan(const void* a, const void* b, const void* c, void* out, int64_t count,
                 const SpanParams& params) {
  Generate<float>(out, count, [a, b, c, p = params](int64_t i) NND_INLINE_LAMBDA -> Floats {
    if constexpr (kFunction == Function::kSelect) {
      return BytesAt(a, i) != 0 ? FloatsAt(b, i) : FloatsAt(c, i);
    } else if constexpr (kFunction == Function::kFromBool) {
      return BytesAt(a, i) != 0 ? Splat(1) : Floats{};
    } else if constexpr (kFunction == Function::kFromInt32) {
      return ToFloats(IntsAt(a, i));
    } else if constexpr (kFunction == Function::kDequantize) {
      return (ToFloats(BytesAt(a, i, p.a_flip)) + p.offset) * p.scale;
    } else if constexpr (kFunction == Function::kPower) {
      return FractionalPower(FloatsAt(a, i), p.scale);
    } else if constexpr (kFunction == Function::kSwish) {
      return Swish(FloatsAt(a, i), p.scale);
    } else if constexpr (kFunction == Function::kLeakyRelu) {
      return Arithmetic<Function::kPrelu>(FloatsAt(a, i), Splat(p.scale));
    } else {
      return Elu(FloatsAt(a, i), p.scale);
    }
  });
}

inline void FromHalvesSpan(const void* a, const void* /*b*/, const void* /*c*/, void* out,
                           int64_t count, const SpanParams& /*params*/) {
  Generate<float>(out, count, [a](int64_t i) NND_INLINE_LAMBDA {
    return FromHalves(Load<Halves>(static_cast<const uint16_t*>(a) + i));
  });
}

inline void ToHalvesSpan(const void* a, const void* /*b*/, const void* /*c*/, void* out,
                         int64_t count, const SpanParams& /*params*/) {
  Generate<uint16_t>(out, count,
                     [a](int64_t i) NND_INLINE_LAMBDA { return ToHalves(FloatsAt(a, i)); });
}

inline void PowerSpan(const void* a, const void* b, const void* c, void* out, int64_t count,
                      const SpanParams& params) {
  const SpanKernel kernel = params.scale == 0.5F    ? UnarySpan<HalfPower>
                            : params.scale == -0.5F ? UnarySpan<NegativeHalfPower>
                                                    : ToFloatSpan<Function::kPower>;
  kernel(a, b, c, out, count, params);
}

/// Clamps, and rounds halves up. Requires: `value` is not NaN.
NND_INLINE LaneBytes RoundToBytes(Floats value, const SpanParams& p) {
  return ToBytes(ToInts(Clamp(value, Splat(p.min), Splat(p.max)) + 0.5F) ^ p.out_flip);
}

template <Function kFunction>
void ToByteSpan(const void* a, const void* b, const void* /*c*/, void* out, int64_t count,
                const SpanParams& params) {
  Generate<uint8_t>(out, count, [a, b, p = params](int64_t i) NND_INLINE_LAMBDA {
    if constexpr (kFunction == Function::kAddBytes) {
      return RoundToBytes(ToFloats(BytesAt(a, i, p.a_flip)) * p.scale +
                              (ToFloats(BytesAt(b, i, p.b_flip)) * p.b_scale + p.offset),
                          p);
    } else if constexpr (kFunction == Function::kMultiplyBytes) {
      const Ints product =
          (BytesAt(a, i, p.a_flip) - p.a_zero) * (BytesAt(b, i, p.b_flip) - p.b_zero);
      return RoundToBytes(ToFloats(product) * p.scale + p.offset, p);
    } else {
      Floats x = FloatsAt(a, i) / p.scale;
      const Floats min = Splat(p.min - p.offset);
      if constexpr (kFunction == Function::kQuantize) x = IsNan(x) ? Floats{} : x;
      x = Min(Max(min, x), Splat(p.max - p.offset));
      const Ints rounded = kFunction == Function::kQuantize ? RoundAway(x) : ToInts(RoundEven(x));
      return ToBytes((rounded + static_cast<int32_t>(p.offset)) ^ p.out_flip);
    }
  });
}

inline void LookUpSpan(const void* a, const void* /*b*/, const void* /*c*/, void* out,
                       int64_t count, const SpanParams& params) {
  const ByteTable table(params.table);
  const auto* const from = static_cast<const uint8_t*>(a);
  auto* const to = static_cast<uint8_t*>(out);
  for (int64_t i = 0; i < count; i += kVectorBytes) {
    StoreUpTo(table(Load<Octets>(from + i)), to + i, count - i);
  }
}

template <Combiner kCombiner>
struct Combine {
  static constexpr float kIdentity = kCombiner == Combiner::kSum   ? 0
                                     : kCombiner == Combiner::kMax ? -kInfinity
                                     : kCombiner == Combiner::kMin ? kInfinity
                                                                   : __builtin_nanf("");

  template <typename V>
  NND_INLINE V operator()(V a, V b) const {
    if constexpr (kCombiner == Combiner::kSum) return a + b;
    // NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
    if constexpr (kCombiner == Combiner::kMax) return b != b ? b : Max(a, b);
    if constexpr (kCombiner == Combiner::kMin) return b != b ? b : Min(a, b);
    if constexpr (kCombiner == Combiner::kMaxNumber) return a != a ? b : Max(a, b);
    // NOLINTEND(misc-redundant-expression)
  }
};

/// Leaves the lanes to be combined.
template <Combiner kCombiner>
NND_INLINE Floats CombineRow(const float* row, int64_t columns) {
  constexpr Combine<kCombiner> kCombine;
  const Floats identity = Splat(kCombine.kIdentity);
  Floats result = identity;
  int64_t i = 0;
  for (; i + 4 * kLanes <= columns; i += 4 * kLanes) {
    result = kCombine(result,
                      kCombine(kCombine(Load(row + i), Load(row + i + kLanes)),
                               kCombine(Load(row + i + 2 * kLanes), Load(row + i + 3 * kLanes))));
  }
  for (; i < columns; i += kLanes) {
    const auto inside = LaneNumbers() < static_cast<int32_t>(columns - i);
    result = kCombine(result, inside ? Load(row + i) : identity);
  }
  return result;
}

template <Combiner kCombiner>
void RowSpan(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count,
             const SpanParams& params) {
  constexpr Combine<kCombiner> kCombine;
  const int64_t columns = params.columns;
  const float scale = params.scale;
  const auto* const rows = static_cast<const float*>(a);
  auto* const results = static_cast<float*>(out);
  int64_t row = 0;
  for (; row + kLanes <= count; row += kLanes) {
    Floats parts[kLanes];
    for (int i = 0; i < kLanes; ++i) {
      parts[i] = CombineRow<kCombiner>(rows + (row + i) * columns, columns);
    }
    Store(scale * FoldEach(parts, kCombine), results + row);
  }
  for (; row < count; ++row) {
    results[row] =
        scale * Fold<float>(CombineRow<kCombiner>(rows + row * columns, columns), kCombine);
  }
}

inline void RepeatSpan(const void* a, const void* /*b*/, const void* /*c*/, void* out,
                       int64_t count, const SpanParams& params) {
  const int64_t columns = params.columns;
  for (int64_t row = 0; row < count; ++row) {
    const Floats value = Splat(static_cast<const float*>(a)[row]);
    // What spills into the next rows is overwritten in their turn.
    for (int64_t i = row * columns; i < (row + 1) * columns; i += kLanes) {
      StoreUpTo(value, static_cast<float*>(out) + i, count * columns - i);
    }
  }
}

/// Lane i is the total of `parts[i]`, for the first `rows`.
NND_INLINE Floats TotalEach(Floats (&parts)[kLanes], int64_t rows) {
  constexpr Combine<Combiner::kSum> kSum;
  if (4 * rows > kLanes) {
    for (int64_t row = rows; row < kLanes; ++row) parts[row] = Splat(1);
    return FoldEach(parts, kSum);
  }
  float totals[kLanes];
  Store(Splat(1), totals);
  for (int64_t row = 0; row < rows; ++row) totals[row] = Fold<float>(parts[row], kSum);
  return Load(totals);
}

/// Writes `map(row)(values)` over some rows, and then multiplies each row by its lane of
/// `factors(totals)`, where a total is that of `weigh(result)`. So no row waits for its own sum.
NND_INLINE void MapThenScale(const float* input, float* output, int64_t rows, int64_t columns,
                             const auto& map, const auto& weigh, const auto& factors) {
  const int64_t tail = (columns - 1) / kLanes * kLanes;
  const auto inside = LaneNumbers() < static_cast<int32_t>(columns - tail);
  Floats parts[kLanes];
  for (int64_t row = 0; row < rows; ++row) {
    const auto mapped = map(row);
    const Floats last = inside ? mapped(Load(input + row * columns + tail)) : Floats{};
    StoreUpTo(last, output + row * columns + tail, columns - tail);
    Floats sum = weigh(last);
    for (int64_t i = 0; i < tail; i += kLanes) {
      const Floats value = mapped(Load(input + row * columns + i));
      Store(value, output + row * columns + i);
      sum += weigh(value);
    }
    parts[row] = sum;
  }
  float scales[kLanes];
  Store(factors(TotalEach(parts, rows)), scales);
  for (int64_t row = 0; row < rows; ++row) {
    float* const values = output + row * columns;
    Generate<float>(values, columns, [values, scale = scales[row]](int64_t i) NND_INLINE_LAMBDA {
      return Load(values + i) * scale;
    });
  }
}

inline void SoftmaxSpan(const void* a, const void* /*b*/, const void* /*c*/, void* out,
                        int64_t count, const SpanParams& params) {
  const int64_t columns = params.columns;
  for (int64_t first = 0; first < count; first += kLanes) {
    const int64_t rows = Min<int64_t>(kLanes, count - first);
    const float* const input = static_cast<const float*>(a) + first * columns;
    float maxima[kLanes];
    RowSpan<Combiner::kMax>(input, nullptr, nullptr, maxima, rows, {.columns = columns});
    MapThenScale(
        input, static_cast<float*>(out) + first * columns, rows, columns,
        [&](int64_t row) {
          return [max = maxima[row], beta = params.scale](Floats x)
                     NND_INLINE_LAMBDA { return ExpOfNegative((x - max) * beta); };
        },
        [](Floats x) { return x; }, Reciprocal);
  }
}

inline void StandardizeSpan(const void* a, const void* /*b*/, const void* /*c*/, void* out,
                            int64_t count, const SpanParams& params) {
  const int64_t columns = params.columns;
  const float share = 1.0F / static_cast<float>(columns);
  for (int64_t first = 0; first < count; first += kLanes) {
    const int64_t rows = Min<int64_t>(kLanes, count - first);
    const float* const input = static_cast<const float*>(a) + first * columns;
    float means[kLanes] = {};
    if (params.scale != 0) {
      RowSpan<Combiner::kSum>(input, nullptr, nullptr, means, rows,
                              {.scale = share, .columns = columns});
    }
    MapThenScale(
        input, static_cast<float*>(out) + first * columns, rows, columns,
        [&](int64_t row) { return [mean = means[row]](Floats x) { return x - mean; }; },
        [](Floats x) { return x * x; },
        [&](Floats totals) { return Rsqrt(totals * share + params.offset); });
  }
}

inline SpanKernel FindSpanKernel(Function function) {
  using enum Function;
  switch (function) {
    case kAdd: return ClampedSpan<kAdd>;
    case kSubtract: return ClampedSpan<kSubtract>;
    case kMultiply: return ClampedSpan<kMultiply>;
    case kDivide: return ClampedSpan<kDivide>;
    case kMaximum: return ClampedSpan<kMaximum>;
    case kMinimum: return ClampedSpan<kMinimum>;
    case kPrelu: return ClampedSpan<kPrelu>;
    case kMultiplyAdd: return ClampedSpan<kMultiplyAdd>;
    case kAffine: return ClampedSpan<kAffine>;
    case kAbs: return UnarySpan<Abs>;
    case kSqrt: return UnarySpan<Sqrt>;
    case kRsqrt: return UnarySpan<Rsqrt>;
    case kReciprocal: return UnarySpan<Reciprocal>;
    case kFloor: return UnarySpan<Floor>;
    case kCeil: return UnarySpan<Ceil>;
    case kRound: return UnarySpan<RoundEven>;
    case kExp: return UnarySpan<Exp>;
    case kLog: return UnarySpan<Log>;
    case kTanh: return UnarySpan<Tanh>;
    case kLogistic: return UnarySpan<Logistic>;
    case kErf: return UnarySpan<Erf>;
    case kGelu: return UnarySpan<Gelu>;
    case kSoftplus: return UnarySpan<Softplus>;
    case kPower: return PowerSpan;
    case kSin: return UnarySpan<Sine<0>>;
    case kCos: return UnarySpan<Sine<1>>;
    case kAtan: return UnarySpan<Atan>;
    case kSwish: return ToFloatSpan<kSwish>;
    case kErfGelu: return UnarySpan<ErfGelu>;
    case kLeakyRelu: return ToFloatSpan<kLeakyRelu>;
    case kAnd: return LogicalSpan<kAnd>;
    case kOr: return LogicalSpan<kOr>;
    case kMultiplyBytes: return ToByteSpan<kMultiplyBytes>;
    case kTanhGelu: return UnarySpan<TanhGelu>;
    case kHardSwish: return UnarySpan<HardSwish>;
    case kElu: return ToFloatSpan<kElu>;
    case kEqual: return ComparisonSpan<kEqual>;
    case kNotEqual: return ComparisonSpan<kNotEqual>;
    case kLess: return ComparisonSpan<kLess>;
    case kLessEqual: return ComparisonSpan<kLessEqual>;
    case kEqualInt32: return ComparisonSpan<kEqualInt32>;
    case kSelect: return ToFloatSpan<kSelect>;
    case kFromBool: return ToFloatSpan<kFromBool>;
    case kFromInt32: return ToFloatSpan<kFromInt32>;
    case kDequantize: return ToFloatSpan<kDequantize>;
    case kQuantize: return ToByteSpan<kQuantize>;
    case kQuantizeEven: return ToByteSpan<kQuantizeEven>;
    case kAddBytes: return ToByteSpan<kAddBytes>;
    case kLookUp: return LookUpSpan;
    case kRowSum: return RowSpan<Combiner::kSum>;
    case kRowMax: return RowSpan<Combiner::kMax>;
    case kRowMin: return RowSpan<Combiner::kMin>;
    case kRepeat: return RepeatSpan;
    case kSoftmax: return SoftmaxSpan;
    case kStandardize: return StandardizeSpan;
  }
  return nullptr;
}

}  // namespace
}  // namespace nnd::tuned
