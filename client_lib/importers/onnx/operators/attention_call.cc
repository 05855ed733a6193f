#include "client_lib/importers/onnx/operators/attention_call.h"

#include <cmath>

namespace nnd::onnx {

std::vector<Value> AttentionCall::Emit(const Node& n) const {
  Emitter& g = n.g();
  const auto floats = [&](std::optional<Value> x) { return x ? *x : Omitted(g, kTensorFloat32); };
  const auto ints = [&](std::optional<Value> x) {
    return x ? Cast(*x, kTensorInt32) : Omitted(g, kTensorInt32);
  };
  float scale = n.Float("scale", 0);
  Value scaled = query;
  if (scale == 0 && query.dim(3) > 0) {
    scale = 1 / std::sqrt(static_cast<float>(query.dim(3)));
  } else if (scale == 0) {
    scaled = query * Unary(kRsqrt, Cast(Dim(query, 3), kTensorFloat32));
    scale = 1;
  }
  const int64_t size = (value ? *value : *past_value).dim(3);
  const bool sized = size > 0 && query.dim(2) > 0 && size * query.dim(2) <= kMaxDim;
  std::vector<Declaration> outputs{
      query.Like(Shape{query.dim(0), query.dim(1), sized ? size * query.dim(2) : kUnknownDim})};
  for (const auto& x : {key, value}) {
    if (x) outputs.push_back(x->Like(Shape{x->dim(0), x->dim(2), kUnknownDim, x->dim(3)}));
  }
  return g.Emit(
      kAttention,
      {scaled, floats(key), floats(value), floats(past_key), floats(past_value), ints(lengths),
       ints(room), ints({}), floats(bias), floats(sinks), FloatParameter(g, scale),
       FloatParameter(g, n.Float("softcap", 0)), BoolParameter(g, causal), IntParameter(g, window)},
      outputs);
}

}  // namespace nnd::onnx
