#include "cpu_backend/shapes/open_graph.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace nnd {

static_assert(std::endian::native == std::endian::little);

int64_t LoadBits(const std::byte* data, size_t element_bytes, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, data + index * element_bytes, element_bytes);
  const size_t unused = 64 - 8 * element_bytes;
  return static_cast<int64_t>(bits << unused) >> unused;
}

void StoreBits(int64_t bits, std::byte* data, size_t element_bytes, size_t index) {
  std::memcpy(data + index * element_bytes, &bits, element_bytes);
}

void OpenOperand::set_dims(const Dims& dims) {
  shape = dims.sample();
  open_dims.clear();
  if (dims.open()) open_dims.assign(dims.begin(), dims.end());
}

bool OpenOperand::Fits(const Shape& declared) const {
  if (!declared.CompatibleWith(shape)) return false;
  for (size_t axis = 0; axis < std::min(open_dims.size(), declared.rank()); ++axis) {
    if (declared[axis] != kUnknownDim) open_dims[axis].Fix();
  }
  return true;
}

Size OpenOperand::element(size_t index) const {
  if (!open_elements.empty()) return open_elements[index];
  return LoadBits(value.data(), ElementBytes(type), index);
}

void OpenOperand::set_elements(std::span<const Size> elements) {
  const size_t element_bytes = ElementBytes(type);
  std::vector<std::byte> bytes(elements.size() * element_bytes);
  for (size_t i = 0; i < elements.size(); ++i) {
    StoreBits(elements[i].sample(), bytes.data(), element_bytes, i);
  }
  lifetime = Lifetime::kConstant;
  value = Bytes::Of(bytes);
  open_elements.clear();
  if (std::ranges::any_of(elements, &Size::open)) {
    open_elements.assign(elements.begin(), elements.end());
  }
}

OpenSubgraph OpenSubgraph::Of(const Subgraph& subgraph) {
  OpenSubgraph open{.inputs = subgraph.inputs, .outputs = subgraph.outputs};
  for (const Operand& operand : subgraph.operands) open.operands.push_back({operand});
  for (const Operation& operation : subgraph.operations) open.operations.push_back({operation});
  return open;
}

Subgraph OpenSubgraph::Closed() && {
  for (OpenOperand& operand : operands) {
    for (size_t axis = 0; axis < operand.open_dims.size(); ++axis) {
      if (operand.open_dims[axis].open()) operand.shape[axis] = kUnknownDim;
    }
    if (operand.open_elements.empty()) continue;
    operand.lifetime = Lifetime::kTemporary;
    operand.value = {};
  }
  return {{std::make_move_iterator(operands.begin()), std::make_move_iterator(operands.end())},
          {std::make_move_iterator(operations.begin()), std::make_move_iterator(operations.end())},
          std::move(inputs),
          std::move(outputs)};
}

uint32_t OpenSubgraph::Add(OpenOperand operand, Lifetime lifetime) {
  operand.lifetime = lifetime;
  if (lifetime != Lifetime::kConstant) {
    operand.value = {};
    operand.open_elements.clear();
  }
  operands.push_back(std::move(operand));
  return static_cast<uint32_t>(operands.size() - 1);
}

bool OpenSubgraph::complete() const {
  return std::ranges::all_of(operations, [](const auto& op) { return op.stage < Stage::kAlone; });
}

void OpenSubgraph::DropUnused() {
  std::vector<bool> needed(operands.size());
  for (const uint32_t output : outputs) needed[output] = true;
  for (auto operation = operations.rbegin(); operation != operations.rend(); ++operation) {
    if (std::ranges::none_of(operation->outputs, [&](uint32_t o) { return needed[o]; })) {
      operation->outputs.clear();
      continue;
    }
    for (const uint32_t input : operation->inputs) needed[input] = true;
    for (const uint32_t output : operation->outputs) needed[output] = true;
  }
  std::erase_if(operations, [](const Operation& operation) { return operation.outputs.empty(); });
  for (const uint32_t input : inputs) needed[input] = true;

  std::vector<uint32_t> places(operands.size());
  uint32_t count = 0;
  for (uint32_t index = 0; index < places.size(); ++index) {
    if (!needed[index]) continue;
    if (count != index) operands[count] = std::move(operands[index]);
    places[index] = count++;
  }
  operands.resize(count);
  const auto renumber = [&](std::vector<uint32_t>& list) {
    for (uint32_t& operand : list) operand = places[operand];
  };
  renumber(inputs);
  renumber(outputs);
  for (Operation& operation : operations) {
    renumber(operation.inputs);
    renumber(operation.outputs);
  }
}

}  // namespace nnd
