#include "tools/conform/extension_checks.h"

#include "core/base/errors.h"
#include "tools/conform/trial.h"
#include "tools/random_graph/draft.h"

namespace nnd::conform {
namespace {

constexpr size_t kMadeUpOperations = 100;

Operand AnyTensor(Draft& d) {
  using enum OperandType;
  constexpr OperandType kTypes[] = {kTensorFloat32, kTensorQuant8Asymm, kTensorQuant8AsymmSigned,
                                    kTensorInt32};
  Operand operand{.type = kTypes[d.Unusual() ? d.Int(1, 3) : 0]};
  operand.quantization = d.QuantizationFor(operand.type);
  for (int32_t rank = d.Int(1, 4); rank > 0; --rank) operand.shape.Append(d.Dim());
  return operand;
}

/// A constant of one of the extension's own types, or else plain bytes.
uint32_t AnyBlob(Draft& d, const Extension& extension) {
  if (extension.operand_types.empty() || d.Unusual()) {
    return d.RandomConstant({OperandType::kTensorQuant8Asymm, {d.Int(1, 256)}, {1}});
  }
  const ExtensionOperandType& type =
      extension.operand_types[d.Int(0, std::ssize(extension.operand_types) - 1)];
  const Shape shape = type.is_tensor ? Shape{d.Dim()} : Shape();
  constexpr uint64_t kMostBytes = 1 << 20;
  std::vector<uint8_t> bytes(std::min<uint64_t>(shape.elements() * type.element_bytes, kMostBytes));
  for (uint8_t& byte : bytes) byte = d.Int(0, UINT8_MAX);
  return d.Constant(OperandType{ExtensionType(1, type.code)}, shape, Bytes::Of(bytes));
}

/// Most are like what an extension would take, so as to get past a driver's first checks.
GraphCase MakeUpOperation(Random& random, const Extension& extension) {
  const RandomGraphOptions options{.forms = {}};
  Draft d(random, options);
  const Operand first = AnyTensor(d);
  std::vector<uint32_t> inputs{d.RandomInput(first)};
  for (int32_t more = d.Int(0, 3); more > 0; --more) {
    switch (d.Int(0, 4)) {
      case 0: inputs.push_back(d.RandomWeights(d.Unusual() ? AnyTensor(d) : first)); break;
      case 1: inputs.push_back(d.Int32(d.Int(-2, 300))); break;
      case 2: inputs.push_back(d.Omitted(OperandType::kTensorFloat32)); break;
      default: inputs.push_back(AnyBlob(d, extension));
    }
  }
  std::vector<uint32_t> outputs(d.Unusual() ? 2 : 1);
  for (uint32_t& output : outputs) {
    const Operand like = d.Unusual() ? AnyTensor(d) : first;
    output = d.Temporary(like.type, like.shape, like.quantization);
  }
  d.AddOperation(OpType{ExtensionType(1, d.Unusual() ? d.Int(1, 7) : 0)}, inputs, outputs);
  GraphCase made = d.Finish();
  made.graph.extensions = {extension.name};
  return made;
}

/// Any other error is a driver's right answer to nonsense.
Status UnlessLost(const Status& status) {
  const bool lost = status.code() == Code::kDeadObject || status.code() == Code::kUnavailableDevice;
  return lost ? status : Status();
}

Status Offer(const std::string& device, const GraphCase& made) {
  NND_ASSIGN(const Model model, Model::Create(made.graph));
  const auto answers = model.GetSupportedOperations({&device, 1});
  if (!answers.ok()) return answers.status().Within("asking whether it is supported");
  const Support& answer = answers->front();
  // The daemon makes a refusal of a driver's failure, and only the reason tells them apart.
  if (answer.reason.starts_with("it did not answer")) return OpFailed("{}", answer.reason);
  if (!answer.supported) return {};
  const auto compilation = Compilation::Create(model, {.devices = {device}});
  if (!compilation.ok()) return UnlessLost(compilation.status()).Within("compiling");
  Execution execution(*compilation);
  NND_ASSIGN(SharedArguments arguments, SharedArguments::Bind(made.graph, execution));
  arguments.Write(made.inputs);
  NND_TRY(UnlessLost(execution.Compute()).Within("executing"));
  return arguments.Read().status();
}

}  // namespace

std::optional<Failure> CheckMadeUpOperations(const DeviceInfo& device, const Extension& extension,
                                             uint64_t seed) {
  Random random(seed);
  for (size_t i = 0; i < kMadeUpOperations; ++i) {
    const GraphCase made = MakeUpOperation(random, extension);
    const Status status = Offer(device.name, made);
    if (!status.ok()) return Failure{std::string(status.message()), ToString(made)};
  }
  return std::nullopt;
}

}  // namespace nnd::conform
