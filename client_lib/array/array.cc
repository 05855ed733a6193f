#include "client_lib/array/array.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "core/base/errors.h"
#include "core/base/half.h"

namespace nnd {
namespace {

template <typename T>
double Load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  if constexpr (std::is_same_v<T, Half>) {
    return static_cast<float>(value);
  } else {
    return static_cast<double>(value);
  }
}

template <typename T>
T Convert(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<T>(std::round(value));
  } else {
    return static_cast<T>(value);
  }
}

template <typename T>
void Store(double value, std::byte* bytes) {
  const T converted = Convert<T>(value);
  std::memcpy(bytes, &converted, sizeof(T));
}

struct TypeFacts {
  std::string_view name;
  char kind;
  size_t bytes;
  double (*load)(const std::byte*);
  void (*store)(double, std::byte*);
};

template <typename T>
constexpr TypeFacts Facts(std::string_view name, char kind) {
  return {name, kind, sizeof(T), Load<T>, Store<T>};
}

// In the order of ElementType.
constexpr TypeFacts kTypes[] = {
    {"bool", 'b', 1, Load<uint8_t>, Store<bool>},
    Facts<int8_t>("int8", 'i'),
    Facts<int16_t>("int16", 'i'),
    Facts<int32_t>("int32", 'i'),
    Facts<int64_t>("int64", 'i'),
    Facts<uint8_t>("uint8", 'u'),
    Facts<uint16_t>("uint16", 'u'),
    Facts<uint32_t>("uint32", 'u'),
    Facts<uint64_t>("uint64", 'u'),
    Facts<Half>("float16", 'f'),
    Facts<float>("float32", 'f'),
    Facts<double>("float64", 'f'),
};

const TypeFacts& FactsOf(ElementType type) { return kTypes[static_cast<size_t>(type)]; }

}  // namespace

std::string_view Name(ElementType type) { return FactsOf(type).name; }

size_t ElementBytes(ElementType type) { return FactsOf(type).bytes; }

char Kind(ElementType type) { return FactsOf(type).kind; }

std::optional<ElementType> FindElementType(char kind, size_t bytes) {
  for (size_t i = 0; i < std::size(kTypes); ++i) {
    if (kTypes[i].kind == kind && kTypes[i].bytes == bytes) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

std::optional<ElementType> ElementTypeOf(OperandType type) {
  using enum OperandType;
  switch (type) {
    case kFloat32:
    case kTensorFloat32: return ElementType::kFloat32;
    case kFloat16:
    case kTensorFloat16: return ElementType::kFloat16;
    case kInt32:
    case kTensorInt32: return ElementType::kInt32;
    case kBool:
    case kTensorBool8: return ElementType::kBool;
    case kTensorQuant8AsymmSigned:
    case kTensorQuant8Symm:
    case kTensorQuant8SymmPerChannel: return ElementType::kInt8;
    case kTensorQuant8Asymm: return ElementType::kUint8;
    case kTensorQuant16Symm: return ElementType::kInt16;
    case kTensorQuant16Asymm: return ElementType::kUint16;
    case kUint32: return ElementType::kUint32;
    case kTensorInt64: return ElementType::kInt64;
    case kTensorFloat64: return ElementType::kFloat64;
    default: return std::nullopt;
  }
}

double ArrayView::operator[](size_t index) const {
  const TypeFacts& facts = FactsOf(type);
  return facts.load(bytes.data() + index * facts.bytes);
}

bool Port::quantized() const {
  return quantization.scale != 0 && (quantization.scale != 1 || quantization.zero_point != 0);
}

double Port::Dequantize(double stored) const {
  return quantized() ? (stored - quantization.zero_point) * quantization.scale : stored;
}

double Port::Quantize(double real) const {
  return quantized() ? real / quantization.scale + quantization.zero_point : real;
}

Array MakeArray(ElementType type, const Shape& shape, std::span<const double> values) {
  const TypeFacts& facts = FactsOf(type);
  std::vector<std::byte> bytes(values.size() * facts.bytes);
  for (size_t i = 0; i < values.size(); ++i) facts.store(values[i], &bytes[i * facts.bytes]);
  return {type, shape, Bytes::Copy(bytes)};
}

std::string Describe(ElementType type, const Shape& shape) {
  return fmt::format("{} {}", Name(type), ToString(shape));
}

}  // namespace nnd
