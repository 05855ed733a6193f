#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "android/NeuralNetworksTypes.h"
#include "nnd/model.h"

namespace nnd::capi {

/// A model under construction by NNAPI's rules. A call that fails, other than Finish, leaves it
/// usable. After Finish, every call that would change it fails with kBadState.
class ModelBuilder {
 public:
  Status AddOperand(const ANeuralNetworksOperandType& type);
  /// What `value` views is read by Finish.
  Status SetValue(uint32_t index, Bytes value);
  Status Omit(uint32_t index);
  Status SetSubgraph(uint32_t index, const ModelBuilder& value);
  Status SetChannelScales(uint32_t index, const ANeuralNetworksSymmPerChannelQuantParams& params);
  Status SetExtensionData(uint32_t index, const void* data, size_t length);
  Status AddOperation(int32_t type, std::span<const uint32_t> inputs,
                      std::span<const uint32_t> outputs);
  Status Identify(std::span<const uint32_t> inputs, std::span<const uint32_t> outputs);
  Status SetRelaxed(bool relaxed);
  Status Finish();

  Status RequireUnfinished() const;
  /// Fails unless Finish succeeded.
  Result<Model> model() const;
  /// For each operation of the finished model, its place in the order of adding.
  std::span<const uint32_t> added_order() const { return added_order_; }

 private:
  Result<Operand*> Edit(uint32_t index);
  /// The same for an operand that is about to be given a value.
  Result<Operand*> EditValue(uint32_t index);
  /// Gives an extension type the prefix that `extension` has in this graph.
  template <typename Type>
  Type Localize(Type type, std::string_view extension);
  /// The same for a type with the process's prefix. A standard type stays as it is.
  template <typename Type>
  Result<Type> Localize(Type type);
  /// Copies in the subgraphs of `model`, once, and returns the index of its main one.
  uint32_t Embed(const Model& model);

  Graph graph_{.subgraphs = {Subgraph()}};
  std::vector<std::pair<Model, uint32_t>> embedded_;
  bool finished_ = false;
  std::optional<Model> model_;
  std::vector<uint32_t> added_order_;
};

}  // namespace nnd::capi
