#include "tools/serve/protocol.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/base/half.h"

namespace nnd::serve {
namespace {

// In the order of ElementType.
constexpr std::array<std::string_view, 12> kDatatypes = {"BOOL",   "INT8",  "INT16",  "INT32",
                                                         "INT64",  "UINT8", "UINT16", "UINT32",
                                                         "UINT64", "FP16",  "FP32",   "FP64"};

template <typename T, typename Number>
bool Holds(Number value) {
  if constexpr (!std::integral<T>) {
    return true;
  } else if constexpr (std::same_as<T, bool>) {
    return value == 0 || value == 1;
  } else if constexpr (std::integral<Number>) {
    return std::in_range<T>(value);
  } else {
    return value == std::trunc(value) && std::abs(value) < 0x1p63 &&
           std::in_range<T>(static_cast<int64_t>(value));
  }
}

}  // namespace

std::string_view DatatypeName(ElementType type) { return kDatatypes[static_cast<size_t>(type)]; }

std::vector<int64_t> Dimensions(const Shape& shape) {
  if (!shape.has_rank()) return {kUnknownDim};
  return {shape.begin(), shape.end()};
}

Result<InferInput> InferInput::Declare(std::string name, std::string_view datatype,
                                       std::span<const int64_t> dims) {
  const auto* const found = std::ranges::find(kDatatypes, datatype);
  if (found == kDatatypes.end()) {
    return BadData("input '{}' has the datatype '{}', which no model here takes", name, datatype);
  }
  const Result<Shape> shape = Shape::Checked(dims);
  if (!shape.ok()) return shape.status().Within(fmt::format("the shape of input '{}'", name));
  if (!shape->known()) return BadData("the shape of input '{}' has a negative dimension", name);
  return InferInput{std::move(name),
                    {static_cast<ElementType>(found - kDatatypes.begin()), *shape}};
}

Status InferInput::CheckRoomFor(size_t elements) const {
  if (std::cmp_less_equal(elements, array.shape.elements())) return {};
  return BadData("input '{}' has {} elements, expected {} for the shape {}", name, elements,
                 array.shape.elements(), ToString(array.shape));
}

Status InferRequest::Checkpoint() const {
  if (deadline.passed()) return Fail(Code::kMissedDeadlineTransient, "the deadline has passed");
  return abandoned() ? Fail(Code::kCancelled, "the caller has gone") : Status();
}

Priority PriorityOf(uint64_t level) {
  return level == 1 ? Priority::kHigh : level > 2 ? Priority::kLow : Priority::kMedium;
}

Deadline DeadlineOfTimeout(uint64_t timeout_us) {
  if (timeout_us == 0) return {};
  return Deadline::After(std::min(timeout_us, UINT64_MAX / 1000) * 1000);
}

Status CheckTensorParameter(std::string_view name) {
  if (name != "classification" && name != "shared_memory_region") return {};
  return BadData("the parameter '{}' is not supported", name);
}

TensorPacker::TensorPacker(ElementType type, size_t elements)
    : type_(type), storage_(new std::byte[elements * ElementBytes(type)]), next_(storage_.get()) {}

template <typename Number>
Status TensorPacker::AddNumber(Number value) {
  const auto store = [&]<typename T>(T) -> Status {
    if (!Holds<T>(value)) return BadData("{} is not a value of {}", value, DatatypeName(type_));
    using Via = std::conditional_t<std::same_as<T, Half>, float, T>;
    const auto element = static_cast<T>(static_cast<Via>(value));
    std::memcpy(next_, &element, sizeof element);
    next_ += sizeof element;
    return {};
  };
  switch (type_) {
    case ElementType::kBool: return store(bool{});
    case ElementType::kInt8: return store(int8_t{});
    case ElementType::kInt16: return store(int16_t{});
    case ElementType::kInt32: return store(int32_t{});
    case ElementType::kInt64: return store(int64_t{});
    case ElementType::kUint8: return store(uint8_t{});
    case ElementType::kUint16: return store(uint16_t{});
    case ElementType::kUint32: return store(uint32_t{});
    case ElementType::kUint64: return store(uint64_t{});
    case ElementType::kFloat16: return store(Half{});
    case ElementType::kFloat32: return store(float{});
    default: return store(double{});
  }
}

Status TensorPacker::Add(int64_t value) { return AddNumber(value); }
Status TensorPacker::Add(uint64_t value) { return AddNumber(value); }
Status TensorPacker::Add(double value) { return AddNumber(value); }

}  // namespace nnd::serve
