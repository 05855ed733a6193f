// A complete driver, with the installed headers alone. It runs ADD and MUL on float32 tensors of
// one shape, and one operation of its own. docs/writing-a-driver.md walks through it.
#include <nnd/driver.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace {

using namespace nnd;

// POLYNOMIAL(x, coefficients) evaluates a polynomial at each element of x. The coefficients,
// highest power first, are a constant of the extension's own type, which nnd passes on as opaque
// bytes.
constexpr std::string_view kExtension = "com.example.minimal";
constexpr uint16_t kPolynomial = 0;
constexpr uint16_t kCoefficients = 0;

float Polynomial(const Bytes& coefficients, float x) {
  float sum = 0;
  for (size_t at = 0; at + sizeof(float) <= coefficients.size(); at += sizeof(float)) {
    float coefficient = 0;
    std::memcpy(&coefficient, coefficients.data() + at, sizeof coefficient);
    sum = sum * x + coefficient;
  }
  return sum;
}

Support Judge(const Graph& graph, const Operation& op) {
  const std::vector<Operand>& operands = graph.main().operands;
  const auto fits = [&](uint32_t index) {
    return operands[index].type == OperandType::kTensorFloat32 && operands[index].shape.known() &&
           operands[index].shape == operands[op.outputs[0]].shape &&
           operands[index].lifetime != Lifetime::kOmitted;
  };
  if (op.type == OpType::kAdd || op.type == OpType::kMul) {
    // nnd has checked the counts and types of a standard operation's operands, but not their
    // values.
    const Operand& activation = operands[op.inputs[2]];
    if (activation.lifetime != Lifetime::kConstant || activation.value.as<uint32_t>()[0] > 3) {
      return {false, "the activation is not a constant from 0 to 3"};
    }
    if (fits(op.inputs[0]) && fits(op.inputs[1]) && fits(op.outputs[0])) return {true};
    return {false, "the tensors are not float32 of one known shape"};
  }
  if (graph.ExtensionOf(op.type) == kExtension && ExtensionCode(op.type) == kPolynomial) {
    // Only its vendor knows what an extension takes, so everything is checked here.
    if (op.inputs.size() != 2 || op.outputs.size() != 1) return {false, "wrong operand count"};
    const Operand& coefficients = operands[op.inputs[1]];
    if (fits(op.inputs[0]) && fits(op.outputs[0]) && coefficients.lifetime == Lifetime::kConstant &&
        graph.ExtensionOf(coefficients.type) == kExtension) {
      return {true};
    }
    return {false, "it takes a float32 tensor and constant coefficients"};
  }
  return {false, "it runs only ADD, MUL and POLYNOMIAL"};
}

class MinimalModel final : public PreparedModel {
 public:
  explicit MinimalModel(std::shared_ptr<const Graph> graph) : graph_(std::move(graph)) {}

  Status Execute(const Request& request, Outcome& /*outcome*/) const override {
    const Subgraph& main = graph_->main();
    std::vector<const float*> values;
    for (const Operand& operand : main.operands) values.push_back(operand.value.as<float>().data());
    for (size_t i = 0; i < main.inputs.size(); ++i) {
      if (request.inputs[i].omitted) return {Code::kBadData, "an input is omitted"};
      values[main.inputs[i]] = request.inputs[i].as<float>();
    }
    std::vector<std::vector<float>> results;
    for (const Operation& op : main.operations) {
      NND_TRY(request.Checkpoint());  // Stops at a deadline, or when the client is gone.
      values[op.outputs[0]] = results.emplace_back(Run(op, values)).data();
    }
    for (size_t i = 0; i < main.outputs.size(); ++i) {
      if (request.outputs[i].omitted) continue;
      std::copy_n(values[main.outputs[i]], main.output(i).shape.elements(),
                  request.outputs[i].as<float>());
    }
    return {};
  }

 private:
  std::vector<float> Run(const Operation& op, const std::vector<const float*>& values) const {
    const std::vector<Operand>& operands = graph_->main().operands;
    std::vector<float> y(operands[op.outputs[0]].shape.elements());
    const float* const a = values[op.inputs[0]];
    if (IsExtension(op.type)) {
      for (size_t i = 0; i < y.size(); ++i) y[i] = Polynomial(operands[op.inputs[1]].value, a[i]);
      return y;
    }
    // The fused activations: none, RELU, RELU1 and RELU6.
    constexpr float kBounds[][2] = {{-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}};
    const auto [low, high] = kBounds[operands[op.inputs[2]].value.as<uint32_t>()[0]];
    const float* const b = values[op.inputs[1]];
    for (size_t i = 0; i < y.size(); ++i) {
      y[i] = std::clamp(op.type == OpType::kAdd ? a[i] + b[i] : a[i] * b[i], low, high);
    }
    return y;
  }

  std::shared_ptr<const Graph> graph_;
};

class MinimalDevice final : public Device {
 public:
  DeviceInfo Describe() const override {
    const Extension extension{std::string(kExtension), {{kCoefficients, true, sizeof(float)}}};
    return {.name = "minimal", .version = "1", .extensions = {extension}, .max_concurrency = 4};
  }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    std::vector<Support> answers;
    for (const Operation& op : graph.main().operations) answers.push_back(Judge(graph, op));
    return answers;
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& /*options*/) override {
    return std::make_shared<MinimalModel>(std::move(graph));
  }
};

}  // namespace

int main(int argc, char** argv) {
  return nnd::DriverMain(argc, argv, [] { return std::make_shared<MinimalDevice>(); });
}
