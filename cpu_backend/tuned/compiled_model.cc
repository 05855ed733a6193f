#include "cpu_backend/tuned/compiled_model.h"

#include <algorithm>

#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/tuned/compiled_graph.h"

namespace nnd::tuned {
namespace {

/// Whether kernels may write straight to the outputs of `request`. `program` may be null.
bool HasSeparateOutputs(const Request& request, const Program* program) {
  constexpr size_t kMaxComparisons = 1 << 18;
  const size_t count = request.outputs.size();
  if (count * (count + request.inputs.size()) > kMaxComparisons) return false;
  for (size_t i = 0; i < count; ++i) {
    const Argument& output = request.outputs[i];
    const uint32_t allowed = program != nullptr ? program->overwritable[i] : Program::kNoInput;
    const auto overlaps = [&](const Argument& other) {
      if (allowed != Program::kNoInput && &other == &request.inputs[allowed] &&
          other.data == output.data)
        return false;
      return std::less()(output.data, other.data + other.size_bytes) &&
             std::less()(other.data, output.data + output.size_bytes);
    };
    if (std::ranges::any_of(request.inputs, overlaps) ||
        std::ranges::any_of(request.outputs.first(i), overlaps)) {
      return false;
    }
  }
  return true;
}

/// Whether `program` needs no memory but its arena for `request`.
bool TakesDirectly(const Program& program, const Request& request) {
  if (std::ranges::any_of(request.inputs, &Argument::omitted)) return false;
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    const Argument& output = request.outputs[i];
    if (output.omitted || output.size_bytes < program.output_bytes[i] ||
        !output.shape.CompatibleWith(program.output_shapes[i])) {
      return false;
    }
  }
  return true;
}

bool HasShortOutput(const Program& program, const Request& request) {
  return !std::ranges::equal(request.outputs, program.output_bytes,
                             [](const Argument& output, uint64_t needed) {
                               return output.omitted || needed <= output.size_bytes;
                             });
}

class CompiledModel final : public PreparedModel {
 public:
  CompiledModel(std::shared_ptr<const Graph> graph, const Target& target)
      : context_{target, ArenaPool::For(target.uid, target.account)},
        graph_(std::move(graph), context_, {}) {
    context_.target.supervision = {};
  }

  Status CompileAhead(Supervision supervision) {
    const Subgraph& main = graph_.graph().main();
    const auto known = [&](uint32_t input) { return main.operands[input].shape.known(); };
    if (!std::ranges::all_of(main.inputs, known)) return graph_.PackAhead(supervision);
    const Result<std::shared_ptr<const Program>> program = graph_.CompileDeclared(supervision);
    if (program.ok()) declared_ = *program;
    // Inputs that an execution omits may yet make the graph sound.
    const Code code = program.status().code();
    return code == Code::kBadData || code == Code::kOpFailed ? Status() : program.status();
  }

  Status Execute(const Request& request, Outcome& outcome) const override {
    const uint64_t start_ns = request.measure_timing ? NowNs() : 0;
    Team team(request, context_.target.threads);
    std::shared_ptr<const Program> chosen;
    if (declared_ == nullptr) {
      NND_ASSIGN(chosen, graph_.ChooseWhole(request));
    }
    const Program* const whole = declared_ != nullptr ? declared_.get() : chosen.get();
    if (whole != nullptr && TakesDirectly(*whole, request) && HasSeparateOutputs(request, whole)) {
      NND_TRY(RunWhole(*whole, team, outcome));
    } else if (chosen != nullptr && HasShortOutput(*chosen, request)) {
      NND_TRY(ReportShapes(*chosen, request, outcome));
    } else {
      NND_TRY(RunGraph(HasSeparateOutputs(request, nullptr), team, outcome));
    }
    if (request.measure_timing) outcome.timing.hardware_ns = NowNs() - start_ns;
    return {};
  }

 private:
  Status RunWhole(const Program& program, Team& team, Outcome& outcome) const {
    const Request& request = team.request();
    return context_.arenas->Lend(program.arena_bytes, [&](std::byte* arena) {
      for (size_t i = 0; i < request.inputs.size(); ++i) {
        program.BindInput(arena, i, request.inputs[i].data);
      }
      for (size_t i = 0; i < request.outputs.size(); ++i) {
        program.BindOutput(arena, i, request.outputs[i].data);
        outcome.output_shapes[i] = {program.output_shapes[i]};
      }
      return program.Run(arena, team, request.observer);
    });
  }

  Status ReportShapes(const Program& program, const Request& request, Outcome& outcome) const {
    std::vector<Value> shapes;
    for (const Shape& shape : program.output_shapes) {
      shapes.push_back({{&graph_.graph().main().output(shapes.size()), shape}, {}});
    }
    return DeliverOutputs(shapes, request, outcome);
  }

  Status RunGraph(bool separate, Team& team, Outcome& outcome) const {
    const Request& request = team.request();
    std::vector<Value> inputs;
    inputs.reserve(request.inputs.size() + request.outputs.size());
    for (const Argument& input : request.inputs) {
      inputs.push_back({{nullptr, input.shape, input.data, input.omitted}, {}});
    }
    std::vector<const Argument*> destinations;
    for (const Argument& output : request.outputs.first(separate ? request.outputs.size() : 0)) {
      destinations.push_back(output.omitted ? nullptr : &output);
    }
    NND_ASSIGN(std::vector<Value> results,
               graph_.Run(std::move(inputs), destinations, team, request.observer));
    // A loop that never turns passes on its input, which another output may overlap.
    const auto copy_borrowed = [&]() -> Status {
      for (Value& result : results) {
        const Tensor& tensor = result.tensor;
        if (result.storage != nullptr) continue;
        NND_ASSIGN(result, CopyArgument(*tensor.operand, {tensor.data, 0, tensor.shape},
                                        context_.target.account));
      }
      return {};
    };
    if (!separate) NND_TRY(RunPaced([&] { return team.Checkpoint(); }, copy_borrowed));
    return DeliverOutputs(results, request, outcome);
  }

  mutable ModelContext context_;
  const CompiledGraph graph_;
  std::shared_ptr<const Program> declared_;  // Null unless it is the whole model.
};

}  // namespace

Result<std::shared_ptr<PreparedModel>> CompileModel(std::shared_ptr<const Graph> graph,
                                                    const Target& target) {
  auto model = std::make_shared<CompiledModel>(std::move(graph), target);
  NND_TRY(model->CompileAhead(target.supervision));
  return model;
}

}  // namespace nnd::tuned
