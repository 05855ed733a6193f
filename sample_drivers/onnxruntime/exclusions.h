// Operations that the driver withholds although the provider would take them.
#pragma once

#include <optional>

#include "nnd/device.h"

namespace nnd::ort {

class Exclusions {
 public:
  /// `text` is an operation such as "CONV_2D", a type such as "TENSOR_FLOAT16", or both with a
  /// colon between. The type is that of any tensor which the operation reads or writes.
  Status Add(const std::string& text, std::string reason);

  /// Changes the answers for the main subgraph. IF and WHILE are withheld if any operation of
  /// another subgraph is.
  void Apply(const Graph& graph, std::vector<Support>& answers) const;

 private:
  struct Rule {
    std::optional<OpType> operation;
    std::optional<OperandType> type;
    std::string reason;
  };

  /// Null if no rule applies.
  const Rule* Find(const Subgraph& subgraph, const Operation& operation) const;

  std::vector<Rule> rules_;
};

}  // namespace nnd::ort
