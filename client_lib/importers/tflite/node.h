// One operator as its lowering sees it, and the table of those lowerings.
#pragma once

#include <span>
#include <string_view>

#include "client_lib/importers/tflite/scope.h"

namespace nnd::tflite {

/// Whatever is missing or unsupported leaves an error in the emitter and gives a placeholder, whose
/// rank is negative.
class Node {
 public:
  Node(Scope& scope, const NodeDef& def, OpType type) : scope_(scope), def_(def), type_(type) {}

  Scope& scope() const { return scope_; }
  Emitter& g() const { return scope_.g(); }
  const NodeDef& def() const { return def_; }
  const Options& options() const { return def_.options; }
  /// See Operator::type.
  OpType type() const { return type_; }

  /// The same operator on real numbers: `in` dequantizes, and `out` is float32.
  Node Dequantized() const;
  bool dequantized() const { return dequantized_; }

  size_t input_count() const { return def_.inputs.size(); }
  size_t output_count() const { return def_.outputs.size(); }
  bool has(size_t input) const { return input < input_count() && def_.inputs[input] != kNoTensor; }
  /// What the file says of an input, or of an output. Empty if there is none.
  const TensorDef& tensor(size_t input) const;
  const TensorDef& result(size_t output = 0) const;

  Value in(size_t input) const;
  Values inputs() const;
  /// The same as `in`, but never dequantized.
  Value stored(size_t input) const;
  /// The same, and it may be complex or a resource; see Scope.
  Value disguised(size_t input) const;
  /// An index, axis or shape tensor. A constant becomes int32, as NNAPI wants.
  Value indices(size_t input) const;
  /// Dequantized, if it is quantized.
  Value real(size_t input) const;
  /// Constant 8-bit weights as a symmetric type.
  Value symmetric(size_t input) const;
  /// A constant of one element.
  int64_t integer(size_t input) const;
  /// A dimension of an input that cannot vary, from the file if it was not inferred.
  int64_t fixed_dim(size_t input, int64_t axis) const;

  /// The type and quantization of an output.
  Declaration out(const Shape& shape, size_t output = 0) const;
  Declaration out(int64_t rank, size_t output = 0) const;
  /// `x` on the scale of the first output, whether it is real or quantized.
  Value Requantized(Value x) const;
  /// `x` after the fused activation, as an operation of its own.
  Value Activated(Value x) const;

  /// Scalar parameters.
  Value Int(int64_t value) const { return IntParameter(g(), value); }
  Value Bool(bool value) const { return BoolParameter(g(), value); }
  Value Float(float value) const { return FloatParameter(g(), value); }
  Value Activation() const;

  Value Refuse(std::string_view why) const;

 private:
  Scope& scope_;
  const NodeDef& def_;
  OpType type_;
  bool dequantized_ = false;
};

/// `axis` counted from the start, if `rank` is known.
inline int64_t FromStart(int64_t axis, int64_t rank) {
  return axis < 0 && axis >= -rank ? axis + rank : axis;
}

/// Ascending, and each once.
std::vector<int64_t> Distinct(std::vector<int64_t> axes);

/// Whether input `data` is float32, and input 1 has 8-bit weights for it.
bool IsHybrid(const Node& n, size_t data = 0);
/// Input `data`. If the layer is hybrid, it is rounded as LiteRT rounds it: to 8 bits that span
/// the values along `axes`.
Value LayerInput(const Node& n, size_t data, List<int64_t> axes, bool asymmetric);

/// The real (0) or imaginary (1) part of the first input.
Value ComplexPart(const Node& n, int64_t part);

/// An operator's outputs.
struct Results : Values {
  Results() = default;
  Results(Value value) : Values{value} {}
  Results(Values values) : Values(std::move(values)) {}
};

/// Lowers an operator of one result, in which quantized values stand for real ones. A mix of
/// quantized types that no operation takes is computed in float32.
Results LowerReal(const Node& n, Results (*lower)(const Node&));
template <Results (*kLower)(const Node&)>
Results Real(const Node& n) {
  return LowerReal(n, kLower);
}

struct Operator {
  std::string_view name;
  Results (*lower)(const Node&) = nullptr;
  /// The operation to emit, for a lowering that serves several operators.
  OpType type{};
  /// Whether its results may be complex or resources.
  bool disguises = false;
};

/// Null if there is no lowering.
const Operator* FindOperator(const NodeDef& node);

/// The work of lowering `node`, for Translation::ChargeSteps.
uint64_t Steps(const NodeDef& node);

// The files of operators/.
std::span<const Operator> ControlFlowOperators();
std::span<const Operator> ConversionOperators();
std::span<const Operator> DetectionOperators();
std::span<const Operator> ElementwiseOperators();
std::span<const Operator> IndexingOperators();
std::span<const Operator> LayerOperators();
std::span<const Operator> MovementOperators();
std::span<const Operator> RecurrentOperators();
std::span<const Operator> ReductionOperators();
std::span<const Operator> SignalOperators();
std::span<const Operator> SlicingOperators();
/// Serves every custom operator but the two below.
const Operator& ExtensionOperator();
inline constexpr std::string_view kDetectionPostProcess = "TFLite_Detection_PostProcess";
inline constexpr std::string_view kBiasedTransposeConv = "Convolution2DTransposeBias";

}  // namespace nnd::tflite
