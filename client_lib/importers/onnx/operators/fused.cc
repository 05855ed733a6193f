// What ONNX Runtime's optimizer makes of a layer and the activation that follows it.
#include <algorithm>

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {
namespace {

/// The attribute `activation`, applied to `x`. `parameters` are in the order of the operator's own.
Result<Value> Activate(const Node& n, Value x,
                       const std::vector<std::optional<float>>& parameters) {
  constexpr std::string_view kActivations[] = {
      "Clip",    "Elu",      "HardSigmoid", "LeakyRelu", "Relu",      "Selu",
      "Sigmoid", "Softplus", "Softsign",    "Tanh",      "HardSwish", "ThresholdedRelu"};
  if (n.Find("activation") == nullptr) return x;
  const std::string_view name =
      kActivations[n.Choice("activation", std::span<const std::string_view>(kActivations))];
  const std::string_view names[] = {name == "Clip" ? "min" : "alpha", name == "Clip"   ? "max"
                                                                      : name == "Selu" ? "gamma"
                                                                                       : "beta"};
  AttributeDef values[2];
  std::vector<Node::Attribute> attributes;
  for (size_t i = 0; i < std::min<size_t>(parameters.size(), 2); ++i) {
    if (!parameters[i]) continue;
    values[i].floats = {*parameters[i]};
    attributes.push_back({names[i], &values[i]});
  }
  return n.Delegate(name, {x}, attributes);
}

Status LowerFusedConv(Node& n) {
  const Value y = n.Delegate("Conv", {n.In(0), n.In(1), n.Optional(2, n.In(0).type())});
  std::vector<std::optional<float>> parameters;
  if (const AttributeDef* list = n.Find("activation_params")) {
    parameters.assign(list->floats.begin(), list->floats.end());
  }
  NND_ASSIGN(const Value result, Activate(n, n.Has(3) ? y + n.In(3) : y, parameters));
  return n.Return(result);
}

Status LowerFusedGemm(Node& n) {
  const Value y = n.Delegate("Gemm", {n.In(0), n.In(1), n.Optional(2, n.In(0).type())});
  const auto given = [&](std::string_view name) {
    return n.Find(name) ? std::optional(n.Float(name, 0)) : std::nullopt;
  };
  const auto second = n.Find("activation_gamma") ? "activation_gamma" : "activation_beta";
  NND_ASSIGN(const Value result, Activate(n, y, {given("activation_alpha"), given(second)}));
  return n.Return(result);
}

constexpr Operator kFusedOperators[] = {
    {"com.microsoft.FusedConv", LowerFusedConv,
     "activation activation_params auto_pad dilations group kernel_shape pads strides"},
    {"com.microsoft.FusedGemm", LowerFusedGemm,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
};

}  // namespace

std::span<const Operator> FusedOperators() { return kFusedOperators; }

}  // namespace nnd::onnx
