// Runs a reference kernel on tensors of the arena.
#include <algorithm>
#include <new>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/runtime/arena.h"

namespace nnd::tuned {
namespace {

class PlannedHost final : public KernelHost {
 public:
  PlannedHost(std::span<Tensor> outputs, Team& team, const std::shared_ptr<MemoryAccount>& account)
      : outputs_(outputs), team_(team), account_(account) {}

  /// The shape is the declared one, or the kernel could not have set it.
  Status AllocateOutput(size_t index) override {
    FillPaced(outputs_[index].data, outputs_[index].size_bytes(), std::byte{0});
    return {};
  }
  Result<std::byte*> AllocateScratch(uint64_t size_bytes) override {
    NND_ASSIGN(Buffer buffer, Buffer::Allocate(size_bytes, account_, "working memory"));
    return scratch_.emplace_back(std::move(buffer)).data();
  }
  Status Checkpoint() override { return team_.Checkpoint(); }

 private:
  std::span<Tensor> outputs_;
  Team& team_;
  const std::shared_ptr<MemoryAccount>& account_;
  std::vector<Buffer> scratch_;
};

class ReferenceKernel final : public PreparedKernel {
 public:
  ReferenceKernel(const KernelRequest& request, const Kernel& kernel)
      : spec_(*FindOp(request.node.type)),
        kernel_(kernel),
        account_(request.target.account),
        input_count_(request.node.inputs.size()) {
    for (size_t i = 0; i < input_count_; ++i) operands_.push_back(request.input(i));
    for (const TensorId output : request.node.outputs) operands_.push_back(request.network[output]);
    scratch_bytes_ = RoundUp(operands_.size() * sizeof(Tensor), kTensorAlignment);
    for (size_t i = 0; i < operands_.size(); ++i) {
      tensors_.push_back(Tensor::Declared(operands_[i]));
      copy_offsets_.push_back(request.exposed[i] ? scratch_bytes_ : 0);
      if (request.exposed[i]) scratch_bytes_ += RoundUp(tensors_[i].size_bytes(), kTensorAlignment);
      scratch_bytes_ = std::min(scratch_bytes_, kImpossibleBytes);
    }
  }

  std::string_view name() const override { return "reference"; }
  uint64_t scratch_bytes() const override { return scratch_bytes_; }

  Status Run(const Frame& frame) const override {
    return RunPaced([&] { return frame.team().Checkpoint(); }, [&] { return RunOnCopies(frame); });
  }

 private:
  Status RunOnCopies(const Frame& frame) const {
    const std::span<Tensor> tensors(frame.scratch<Tensor>(), tensors_.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      Tensor& tensor = *new (&tensors[i]) Tensor(tensors_[i]);
      const bool is_input = i < input_count_;
      tensor.data =
          is_input ? const_cast<std::byte*>(frame.input(i)) : frame.output(i - input_count_);
      if (copy_offsets_[i] == 0) continue;
      std::byte* const copy = frame.scratch() + copy_offsets_[i];
      if (is_input) CopyPaced(tensor.data, tensor.size_bytes(), copy);
      tensor.data = copy;
    }
    const std::span<Tensor> outputs = tensors.subspan(input_count_);
    PlannedHost host(outputs, frame.team(), account_);
    const KernelContext op(OpContext(spec_.type, tensors.first(input_count_), outputs), host);
    // Parameters that are not constants have yet to be checked.
    NND_TRY(InferShapes(spec_, op));
    const auto empty = [](const Tensor& output) { return output.elements() == 0; };
    if (!spec_.shapes_depend_on_data && std::all_of(outputs.begin(), outputs.end(), empty))
      return {};
    NND_TRY(RunKernel(kernel_, op));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (copy_offsets_[input_count_ + i] == 0) continue;
      CopyPaced(outputs[i].data, outputs[i].size_bytes(), frame.output(i));
    }
    return {};
  }

  const OpSpec& spec_;
  const Kernel& kernel_;
  const std::shared_ptr<MemoryAccount> account_;
  const size_t input_count_;
  // Each of these has the inputs, then the outputs.
  std::vector<Operand> operands_;
  std::vector<Tensor> tensors_;
  // Reference kernels trust what they read, so they work on copies of what a client can reach.
  std::vector<uint64_t> copy_offsets_;  // Into the scratch; 0 for none.
  uint64_t scratch_bytes_ = 0;
};

}  // namespace

MadeKernel MakeReferenceKernel(const KernelRequest& request) {
  const Kernel* kernel = KernelTable::Standard().Find({}, request.node.type);
  if (kernel == nullptr) return Unsupported("there is no kernel for it");
  return std::make_unique<ReferenceKernel>(request, *kernel);
}

}  // namespace nnd::tuned
