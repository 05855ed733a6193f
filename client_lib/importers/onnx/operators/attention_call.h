// What all the spellings of attention become.
#pragma once

#include <optional>
#include <vector>

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {

/// See ATTENTION in core/ops/attention.h.
struct AttentionCall {
  Value query;
  std::optional<Value> key, value, past_key, past_value, lengths, room, bias, sinks;
  bool causal = false;
  int64_t window = 0;

  void AddBias(Value term) { bias = bias ? *bias + term : term; }

  /// Past and new ones.
  Value KeyCount() const {
    const Value added = key ? Dim(*key, 1) : Int64s(query.emitter(), {0});
    return past_key ? added + Dim(*past_key, 2) : added;
  }

  /// The scale and the soft cap are attributes of `n`.
  std::vector<Value> Emit(const Node& n) const;
};

}  // namespace nnd::onnx
