// The one model representation, shared by clients, the daemon and drivers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnd/shape.h"

namespace nnd {

class Pool;
enum class OpType : int32_t;  // nnd/op_type.h

/// 1 to 8 are NNAPI's feature levels. kExtended, level 9, adds int64, higher ranks and the
/// operations of TFLite and ONNX; level 10 adds float64. A released level never changes.
enum class FeatureLevel : int32_t { k1 = 1, k2, k3, k4, k5, k6, k7, k8, kExtended, k10 };
/// A driver that declares this is shown more whenever it is built against a later release.
inline constexpr FeatureLevel kLatestFeatureLevel = FeatureLevel::k10;

/// NNAPI's operand codes, int64 and float64. A plain 8- or 16-bit integer tensor is the quantized
/// type of its width and sign, with scale 1 and zero point 0.
enum class OperandType : int32_t {
  kFloat32 = 0,
  kInt32 = 1,
  kUint32 = 2,
  kTensorFloat32 = 3,
  kTensorInt32 = 4,
  kTensorQuant8Asymm = 5,
  kBool = 6,
  kTensorQuant16Symm = 7,
  kTensorFloat16 = 8,
  kTensorBool8 = 9,
  kFloat16 = 10,
  kTensorQuant8SymmPerChannel = 11,
  kTensorQuant16Asymm = 12,
  kTensorQuant8Symm = 13,
  kTensorQuant8AsymmSigned = 14,
  kSubgraph = 15,
  kTensorInt64 = 32,
  kTensorFloat64 = 33,
  kOemScalar = 10000,
  kTensorOemByte = 10001,
};

/// NNAPI's spelling, such as "TENSOR_FLOAT32".
std::string Name(OperandType type);
/// Whether `type` is a standard scalar type. A tensor of rank 0 is not.
bool IsScalar(OperandType type);
/// 0 for subgraphs, and for OEM, extension and unknown types.
size_t ElementBytes(OperandType type);

/// Extension operand and operation types are `prefix << 16 | code`, where `prefix` - 1 indexes
/// Graph::extensions.
constexpr int32_t ExtensionType(uint16_t prefix, uint16_t code) { return prefix << 16 | code; }
template <typename Type>
constexpr uint16_t ExtensionPrefix(Type type) {
  return static_cast<uint16_t>(static_cast<uint32_t>(type) >> 16);
}
template <typename Type>
constexpr uint16_t ExtensionCode(Type type) {
  return static_cast<uint16_t>(type);
}
template <typename Type>
constexpr bool IsExtension(Type type) {
  return ExtensionPrefix(type) != 0;
}

/// real = scale * (stored - zero_point), or channel_scales[c] * stored along `channel_dim`.
struct Quantization {
  float scale = 0;
  int32_t zero_point = 0;
  std::vector<float> channel_scales;
  uint32_t channel_dim = 0;

  bool operator==(const Quantization&) const = default;
};

/// Immutable bytes. Copies share them, and keep them alive.
class Bytes {
 public:
  Bytes() = default;
  /// Views memory that `owner` keeps alive. `pool` is the sealed pool that holds it, if any.
  Bytes(std::span<const std::byte> view, std::shared_ptr<const void> owner,
        const Pool* pool = nullptr)
      : view_(view), owner_(std::move(owner)), pool_(pool) {}

  static Bytes Copy(std::span<const std::byte> bytes);
  template <typename T>
  static Bytes Of(const std::vector<T>& values) {
    return Copy(std::as_bytes(std::span(values)));
  }

  const std::byte* data() const { return view_.data(); }
  size_t size() const { return view_.size(); }
  std::span<const std::byte> view() const { return view_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }
  const Pool* pool() const { return pool_; }
  /// Constants that a device is given are aligned for their element type.
  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data()), size() / sizeof(T)};
  }

 private:
  std::span<const std::byte> view_;
  std::shared_ptr<const void> owner_;
  const Pool* pool_ = nullptr;
};

enum class Lifetime : int32_t {
  kTemporary = 0,
  kInput = 1,
  kOutput = 2,  ///< Written by one operation; later ones may read it.
  kConstant = 3,
  kOmitted = 4,
  kSubgraph = 5,
};

struct Operand {
  OperandType type = OperandType::kTensorFloat32;
  Shape shape;  ///< Rank 0 for a scalar.
  Quantization quantization;
  Lifetime lifetime = Lifetime::kTemporary;
  Bytes value;            ///< Of a constant.
  uint32_t subgraph = 0;  ///< Of Lifetime::kSubgraph: an index into Graph::subgraphs.
  Bytes extension_data;   ///< Opaque parameters of an extension type.
  std::string name;       ///< Optional.
};

/// Requires: `shape.known()`.
inline uint64_t SizeBytes(OperandType type, const Shape& shape) {
  return ElementBytes(type) * static_cast<uint64_t>(shape.elements());
}

struct Operation {
  OpType type{};
  std::vector<uint32_t> inputs;  ///< Indices into Subgraph::operands, as are `outputs`.
  std::vector<uint32_t> outputs;
};

struct Subgraph {
  std::vector<Operand> operands;
  std::vector<Operation> operations;  ///< Each comes after those that write its inputs.
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;

  const Operand& input(size_t index) const { return operands[inputs[index]]; }
  const Operand& output(size_t index) const { return operands[outputs[index]]; }
};

struct Graph {
  /// The main subgraph, then those that IF and WHILE refer to.
  std::vector<Subgraph> subgraphs;
  /// The names of the extensions in use; see ExtensionType.
  std::vector<std::string> extensions;
  /// Whether float32 may be computed with the range and precision of float16.
  bool relaxed = false;

  const Subgraph& main() const { return subgraphs.front(); }
  Subgraph& main() { return subgraphs.front(); }

  /// The extension that an operand or operation type belongs to; empty for a standard type.
  template <typename Type>
  std::string_view ExtensionOf(Type type) const {
    return IsExtension(type) ? extensions[ExtensionPrefix(type) - 1] : std::string_view();
  }
};

}  // namespace nnd
