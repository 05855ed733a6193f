#include "core/ops/op_table.h"

#include <algorithm>
#include <vector>

namespace nnd {

#define NND_OP_FAMILY(name) std::span<const OpSpec> name##Ops();
#include "core/ops/families.inc"
#undef NND_OP_FAMILY

namespace {

std::vector<OpSpec> CollectOps() {
  std::vector<OpSpec> ops;
  for (const std::span<const OpSpec> family : {
#define NND_OP_FAMILY(name) name##Ops(),
#include "core/ops/families.inc"
#undef NND_OP_FAMILY
       }) {
    ops.insert(ops.end(), family.begin(), family.end());
  }
  std::sort(ops.begin(), ops.end(),
            [](const OpSpec& a, const OpSpec& b) { return a.type < b.type; });
  return ops;
}

}  // namespace

std::span<const OpSpec> AllOps() {
  static const auto* const kOps = new std::vector<OpSpec>(CollectOps());
  return *kOps;
}

const OpSpec* FindOp(OpType type) {
  const std::span<const OpSpec> ops = AllOps();
  const auto found = std::lower_bound(ops.begin(), ops.end(), type,
                                      [](const OpSpec& spec, OpType t) { return spec.type < t; });
  return found != ops.end() && found->type == type ? &*found : nullptr;
}

std::string Name(OpType type) {
  if (const OpSpec* spec = FindOp(type)) return std::string(spec->name);
  if (type == OpType::kOemOperation) return "OEM_OPERATION";
  if (IsExtension(type)) return fmt::format("EXTENSION_{}", ExtensionCode(type));
  return fmt::format("UNKNOWN_{}", static_cast<int32_t>(type));
}

std::optional<OpType> ParseOpType(std::string_view name) {
  for (const OpSpec& spec : AllOps()) {
    if (spec.name == name) return spec.type;
  }
  return std::nullopt;
}

Status InferShapes(const OpSpec& spec, const OpContext& op) {
  for (size_t index = 0; index < op.inputs().size(); ++index) {
    const Tensor& input = op.input(index);
    if (input.omitted) {
      if (!spec.accepts_omitted) return BadData("input {} is omitted, but is required", index);
    } else if (!input.shape.known()) {
      return Fail(Code::kIncomplete, "the shape of input {} is not known until run time", index);
    } else if (input.elements() == 0 && !spec.accepts_zero_sized) {
      return BadData("input {} has shape {}, but may not be empty", index, ToString(input.shape));
    }
  }
  return spec.infer_shapes(op);
}

double OperationCost(const OpContext& op) {
  const OpSpec* spec = FindOp(op.type());
  if (spec != nullptr && spec->cost != nullptr) return spec->cost(op);
  int64_t largest = 1;
  for (const std::span<const Tensor> side : {op.inputs(), std::span<const Tensor>(op.outputs())}) {
    for (const Tensor& tensor : side) {
      if (!tensor.omitted && tensor.shape.known()) largest = std::max(largest, tensor.elements());
    }
  }
  return static_cast<double>(largest);
}

}  // namespace nnd
