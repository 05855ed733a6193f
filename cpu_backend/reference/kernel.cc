#include "cpu_backend/reference/kernel.h"

#include <algorithm>

#include "core/base/half.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {

#define NND_OP_FAMILY(name) std::span<const Kernel> name##Kernels();
#include "core/ops/families.inc"
#undef NND_OP_FAMILY

namespace {

bool IsFloat16(const Tensor& tensor) {
  return tensor.type() == OperandType::kTensorFloat16 || tensor.type() == OperandType::kFloat16;
}

/// Stands between a float32 kernel and float16 operands.
class WideningHost final : public KernelHost {
 public:
  explicit WideningHost(const KernelContext& op)
      : op_(op),
        inputs_(op.inputs().begin(), op.inputs().end()),
        outputs_(op.outputs().begin(), op.outputs().end()) {
    operands_.reserve(inputs_.size() + outputs_.size());
  }

  Status Run(const Kernel& kernel) {
    for (Tensor& input : inputs_) {
      if (!IsFloat16(input)) continue;
      const Half* narrow = input.as<Half>();
      NND_TRY(Widen(input));
      if (narrow == nullptr) continue;
      EachPaced(input.view<float>(), [&](float& value) { value = static_cast<float>(*narrow++); });
    }
    for (Tensor& output : outputs_) {
      if (IsFloat16(output)) NND_TRY(Widen(output));
    }
    NND_TRY(kernel.run(KernelContext(OpContext(op_.type(), inputs_, outputs_), *this)));
    for (size_t index = 0; index < outputs_.size(); ++index) {
      if (!IsFloat16(op_.output(index))) continue;
      Half* narrow = op_.output(index).as<Half>();
      EachPaced(outputs_[index].view<float>(), [&](const float value) { *narrow++ = Half(value); });
    }
    return {};
  }

  Status AllocateOutput(size_t index) override {
    Tensor& output = outputs_[index];
    NND_TRY(op_.AllocateOutput(index, output.shape));
    output.data = op_.output(index).data;
    if (IsFloat16(op_.output(index))) {
      NND_ASSIGN(output.data, AllocateScratch(output.size_bytes()));
    }
    return {};
  }
  Result<std::byte*> AllocateScratch(uint64_t size_bytes) override {
    return op_.host().AllocateScratch(size_bytes);
  }
  Status Checkpoint() override { return op_.Checkpoint(); }

 private:
  Status Widen(Tensor& tensor) {
    tensor.operand = &operands_.emplace_back(Operand{
        .type = IsScalar(tensor.type()) ? OperandType::kFloat32 : OperandType::kTensorFloat32,
        .shape = tensor.operand->shape});
    if (tensor.data != nullptr) {
      NND_ASSIGN(tensor.data, AllocateScratch(tensor.size_bytes()));
    }
    return {};
  }

  const KernelContext& op_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<Operand> operands_;  // Never reallocated: the tensors point into it.
};

}  // namespace

Status RunKernel(const Kernel& kernel, const KernelContext& op) {
  const bool widens =
      kernel.widens_float16 && (std::any_of(op.inputs().begin(), op.inputs().end(), IsFloat16) ||
                                std::any_of(op.outputs().begin(), op.outputs().end(), IsFloat16));
  return RunPaced([&] { return op.Checkpoint(); },
                  [&] { return widens ? WideningHost(op).Run(kernel) : kernel.run(op); });
}

const KernelTable& KernelTable::Standard() {
  static const KernelTable* const kTable = [] {
    auto* table = new KernelTable;
#define NND_OP_FAMILY(name) \
  for (const Kernel& kernel : name##Kernels()) table->Add(kernel);
#include "core/ops/families.inc"
#undef NND_OP_FAMILY
    return table;
  }();
  return *kTable;
}

void KernelTable::Add(Kernel kernel, std::string extension) {
  // Ahead of its equals, so that Find meets the replacement first.
  const auto place =
      std::partition_point(entries_.begin(), entries_.end(),
                           [&](const Entry& entry) { return entry.kernel.type < kernel.type; });
  entries_.insert(place, {std::move(extension), kernel});
}

const Kernel* KernelTable::Find(const Graph& graph, OpType type) const {
  const OpType code{ExtensionCode(type)};
  auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                    [&](const Entry& e) { return e.kernel.type < code; });
  for (; entry != entries_.end() && entry->kernel.type == code; ++entry) {
    if (entry->extension == graph.ExtensionOf(type)) return &entry->kernel;
  }
  return nullptr;
}

}  // namespace nnd
