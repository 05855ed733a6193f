// IF and WHILE over compiled subgraphs, whose arenas are the kernel's scratch.
#include <algorithm>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/runtime/arena.h"

namespace nnd::tuned {
namespace {

uint64_t LargerArena(const ControlFlow& flow) {
  return RoundUp(std::max(flow.programs[0]->arena_bytes, flow.programs[1]->arena_bytes),
                 kTensorAlignment);
}

class IfKernel final : public PreparedKernel {
 public:
  explicit IfKernel(ControlFlow flow) : flow_(std::move(flow)) {}

  std::string_view name() const override { return "if"; }
  uint64_t scratch_bytes() const override { return LargerArena(flow_); }

  Status Run(const Frame& frame) const override {
    constexpr size_t kFirstArgument = 3;
    const Program& branch = *flow_.programs[*frame.input<uint8_t>(0) != 0 ? 0 : 1];
    for (size_t i = 0; i < branch.input_count; ++i) {
      branch.BindInput(frame.scratch(), i, frame.input(kFirstArgument + i));
    }
    for (size_t i = 0; i < branch.output_bytes.size(); ++i) {
      branch.BindOutput(frame.scratch(), i, frame.output(i));
    }
    return branch.Run(frame.scratch(), frame.team());
  }

 private:
  const ControlFlow flow_;
};

/// The scratch holds an arena, the condition, and two copies of the state that take turns.
class WhileKernel final : public PreparedKernel {
 public:
  WhileKernel(ControlFlow flow, size_t output_count)
      : flow_(std::move(flow)), output_count_(output_count), verdict_offset_(LargerArena(flow_)) {
    for (const uint64_t bytes : body().output_bytes) {
      state_offsets_.push_back(state_bytes_);
      state_bytes_ = std::min(state_bytes_ + RoundUp(bytes, kTensorAlignment), kImpossibleBytes);
    }
  }

  std::string_view name() const override { return "while"; }
  uint64_t scratch_bytes() const override {
    return verdict_offset_ + kTensorAlignment + 2 * state_bytes_;
  }

  Status Run(const Frame& frame) const override {
    return frame.team().loops().Time([&] { return Iterate(frame); });
  }

 private:
  const Program& condition() const { return *flow_.programs[0]; }
  const Program& body() const { return *flow_.programs[1]; }

  std::byte* Written(const Frame& frame, uint64_t turn, size_t index) const {
    return frame.scratch() + verdict_offset_ + kTensorAlignment + turn % 2 * state_bytes_ +
           state_offsets_[index];
  }
  const std::byte* Read(const Frame& frame, uint64_t turn, size_t index) const {
    constexpr size_t kFirstArgument = 2;
    return turn == 0 || index >= state_offsets_.size() ? frame.input(kFirstArgument + index)
                                                       : Written(frame, turn - 1, index);
  }

  Status Iterate(const Frame& frame) const {
    std::byte* const arena = frame.scratch();
    std::byte* const verdict = arena + verdict_offset_;
    uint64_t turn = 0;
    const auto run = [&](const Program& program) {
      for (size_t i = 0; i < program.input_count; ++i) {
        program.BindInput(arena, i, Read(frame, turn, i));
      }
      return program.Run(arena, frame.team());
    };
    for (;; ++turn) {
      NND_TRY(frame.team().Checkpoint());
      condition().BindOutput(arena, 0, verdict);
      NND_TRY(run(condition()));
      if (*verdict == std::byte{0}) break;
      for (size_t i = 0; i < state_offsets_.size(); ++i) {
        body().BindOutput(arena, i, Written(frame, turn, i));
      }
      NND_TRY(run(body()));
    }
    for (size_t i = 0; i < output_count_; ++i) {
      const std::byte* const result = Read(frame, turn, i);
      frame.team().For(static_cast<int64_t>(body().output_bytes[i]), 0.1,
                       [&](int64_t begin, int64_t end, int) {
                         std::copy(result + begin, result + end, frame.output(i) + begin);
                       });
    }
    return {};
  }

  const ControlFlow flow_;
  const size_t output_count_;
  const uint64_t verdict_offset_;
  std::vector<uint64_t> state_offsets_;
  uint64_t state_bytes_ = 0;
};

}  // namespace

MadeKernel MakeControlFlowKernel(const KernelRequest& request) {
  const auto* flow = request.node.as<ControlFlow>();
  if (flow == nullptr) return nullptr;
  if (request.node.type == OpType::kIf) return std::make_unique<IfKernel>(*flow);
  return std::make_unique<WhileKernel>(*flow, request.node.outputs.size());
}

}  // namespace nnd::tuned
