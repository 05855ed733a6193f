#include "nnd/graph.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/base/tensor_layout.h"

namespace nnd {
namespace {

struct TypeFacts {
  std::string_view name;
  size_t element_bytes = 0;
  bool scalar = false;
};

constexpr TypeFacts FactsOf(OperandType type) {
  using enum OperandType;
  switch (type) {
    case kFloat32: return {"FLOAT32", 4, true};
    case kInt32: return {"INT32", 4, true};
    case kUint32: return {"UINT32", 4, true};
    case kBool: return {"BOOL", 1, true};
    case kFloat16: return {"FLOAT16", 2, true};
    case kTensorFloat32: return {"TENSOR_FLOAT32", 4};
    case kTensorInt32: return {"TENSOR_INT32", 4};
    case kTensorQuant8Asymm: return {"TENSOR_QUANT8_ASYMM", 1};
    case kTensorQuant16Symm: return {"TENSOR_QUANT16_SYMM", 2};
    case kTensorFloat16: return {"TENSOR_FLOAT16", 2};
    case kTensorBool8: return {"TENSOR_BOOL8", 1};
    case kTensorQuant8SymmPerChannel: return {"TENSOR_QUANT8_SYMM_PER_CHANNEL", 1};
    case kTensorQuant16Asymm: return {"TENSOR_QUANT16_ASYMM", 2};
    case kTensorQuant8Symm: return {"TENSOR_QUANT8_SYMM", 1};
    case kTensorQuant8AsymmSigned: return {"TENSOR_QUANT8_ASYMM_SIGNED", 1};
    case kTensorInt64: return {"TENSOR_INT64", 8};
    case kTensorFloat64: return {"TENSOR_FLOAT64", 8};
    case kSubgraph: return {"MODEL"};
    case kOemScalar: return {"OEM_SCALAR"};
    case kTensorOemByte: return {"TENSOR_OEM_BYTE"};
  }
  return {};
}

}  // namespace

std::string Name(OperandType type) {
  const std::string_view name = FactsOf(type).name;
  return name.empty() ? fmt::format("type {:#x}", static_cast<int32_t>(type)) : std::string(name);
}

bool IsScalar(OperandType type) { return FactsOf(type).scalar; }

size_t ElementBytes(OperandType type) { return FactsOf(type).element_bytes; }

Bytes Bytes::Copy(std::span<const std::byte> bytes) {
  auto copy = std::make_shared<std::vector<std::byte>>(bytes.size() + kTensorTailBytes);
  std::copy(bytes.begin(), bytes.end(), copy->begin());
  const std::span<const std::byte> view(copy->data(), bytes.size());
  return {view, std::move(copy)};
}

}  // namespace nnd
