#include "tools/conform/verify.h"

#include <algorithm>
#include <ranges>

#include "core/errors.h"
#include "core/ops/op_table.h"
#include "tools/conform/trial.h"
#include "tools/random_graph/compare.h"

namespace nnd::conform {
namespace {

// Sums in real models have thousands of terms, unlike those of random graphs.
constexpr Tolerance kAlone{.float32 = 1e-4, .float16 = 1e-2, .quantized = 2};
constexpr Tolerance kJoined{.float32 = 2e-3, .float16 = 5e-2, .quantized = 24};

class Verifier {
 public:
  Verifier(const GraphCase& model, const Values& results, const CompileOptions& options)
      : graph_(model.graph), values_(OperandValues(model, results)), options_(options) {
    Subgraph& main = graph_.main();
    for (uint32_t position = 0; position < main.operations.size(); ++position) {
      const Operation& operation = main.operations[position];
      const auto varies = [&](uint32_t index) {
        return main.operands[index].lifetime <= Lifetime::kOutput;
      };
      const OpSpec* spec = FindOp(operation.type);
      if (std::ranges::any_of(operation.inputs, varies) && operation.type != OpType::kShape &&
          (spec == nullptr || !spec->random)) {
        operations_.push_back(position);
        continue;
      }
      // The daemon folds such results, so a device gets them as constants. Random ones are fixed.
      for (const uint32_t index : operation.outputs) {
        Operand& operand = main.operands[index];
        operand.lifetime = Lifetime::kConstant;
        operand.shape = values_[index].shape;
        operand.value = values_[index].bytes;
      }
    }
  }

  Verification Run() const {
    Verification result;
    for (const uint32_t& position : operations_) {
      const Status status = Compare({&position, 1}, kAlone);
      if (status.code() == Code::kUnsupported) continue;
      ++result.operations_compared;
      if (status.ok()) continue;
      result.divergence = Blame(position, status);
      return result;
    }
    const auto run_first = [&](size_t count) {
      const Status status = Compare(std::span(operations_).first(count), kJoined);
      return status.code() == Code::kUnsupported ? Status() : status;
    };
    if (operations_.empty() || run_first(operations_.size()).ok()) return result;
    const auto counts = std::views::iota(size_t{1}, operations_.size());
    const size_t good = static_cast<size_t>(
        std::ranges::partition_point(counts, [&](size_t count) { return run_first(count).ok(); }) -
        counts.begin());
    result.divergence = Blame(operations_[good], run_first(good + 1));
    result.divergence->description += " (only when it runs with the operations before it)";
    return result;
  }

 private:
  /// Fails with kUnsupported if the devices do not compile these operations by themselves.
  Status Compare(std::span<const uint32_t> operations, Tolerance tolerance) const {
    const GraphCase part = ExtractOperations(graph_, values_, operations);
    const auto compilation = Compile(part.graph, options_);
    if (compilation.status().code() == Code::kBadData) return Unsupported("not by themselves");
    NND_TRY(compilation.status());
    NND_ASSIGN(const Values expected, EvaluateOnReference(part));
    NND_ASSIGN(const Values actual, Compute(*compilation, part.inputs));
    if (graph_.relaxed) tolerance.float32 = tolerance.float16;
    return CompareOutputs(part.graph, expected, actual, tolerance);
  }

  Divergence Blame(uint32_t position, const Status& status) const {
    const Operation& operation = graph_.main().operations[position];
    const std::string& tensor = graph_.main().operands[operation.outputs[0]].name;
    return {position, fmt::format("operation {} ({}{}{}): {}", position, Name(operation.type),
                                  tensor.empty() ? "" : ", writing ", tensor, status.message())};
  }

  Graph graph_;
  const Values values_;  // The reference's, by operand.
  const CompileOptions& options_;
  std::vector<uint32_t> operations_;  // Those that depend on the inputs' values.
};

}  // namespace

Result<Verification> Verify(const GraphCase& model, const CompileOptions& options) {
  const Result<Values> results = EvaluateOnReference({ExposeResults(model.graph), model.inputs});
  if (!results.ok()) return results.status().Within("nnapi-reference cannot run the model");
  return Verifier(model, *results, options).Run();
}

}  // namespace nnd::conform
