#include "tools/conform/verify.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "core/base/errors.h"
#include "core/ops/op_table.h"
#include "tools/conform/trial.h"
#include "tools/random_graph/compare.h"

namespace nnd::conform {
namespace {

// Sums in real models have thousands of terms, unlike those of random graphs.
constexpr Tolerance kAlone{.float32 = 1e-4, .float16 = 1e-2, .quantized = 2};
constexpr Tolerance kJoined{.float32 = 2e-3, .float16 = 5e-2, .quantized = 8};
// Deep quantized models turn one step of rounding into many, and a near tie changes an index. So
// joined operations may also pass as a whole: by the share of an integer tensor that differs, or by
// the root mean square of the error beside that of the tensor.
constexpr double kMaxChangedShare = 0.05;
constexpr double kMaxQuantizedNoise = 0.2;

/// The coarsest that any of the devices declares.
struct DeclaredError {
  double float32 = 0;
  double quantized_steps = 0;
};

Result<DeclaredError> DeclaredErrorOf(const std::vector<std::string>& names) {
  NND_ASSIGN(const std::vector<DeviceStatus> devices, ListDevices());
  DeclaredError error;
  for (const DeviceStatus& device : devices) {
    if (names.empty() ? !device.ready() : std::ranges::count(names, device.info.name) == 0)
      continue;
    error.float32 = std::max<double>(error.float32, device.info.float32_error);
    error.quantized_steps =
        std::max<double>(error.quantized_steps, device.info.quantized_error_steps);
  }
  return error;
}

enum class Scope : uint8_t { kOneOperation, kSeveral };

bool IsRoundingNoise(const Operand& operand, bool quantized_graph, const TensorValue& expected,
                     const TensorValue& actual) {
  using enum OperandType;
  if (expected.shape != actual.shape) return false;
  const int64_t count = expected.shape.elements();
  double changed = 0;
  double noise = 0;
  double signal = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double want = ElementAt(operand.type, expected.bytes, i);
    const double error = ElementAt(operand.type, actual.bytes, i) - want;
    changed += error != 0 ? 1 : 0;
    noise += error * error;
    signal += std::pow(want - operand.quantization.zero_point, 2);
  }
  if (operand.type == kTensorInt32 || operand.type == kTensorInt64 ||
      operand.type == kTensorBool8) {
    return changed <= kMaxChangedShare * static_cast<double>(count);
  }
  return quantized_graph && std::sqrt(noise) <= kMaxQuantizedNoise * std::sqrt(signal);
}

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
    Verification result{.operations = operations_.size()};
    std::set<uint32_t> compared;
    for (size_t i = 0; i < std::max<size_t>(options_.devices.size(), 1); ++i) {
      CompileOptions options = options_;
      if (!options_.devices.empty()) options.devices = {options_.devices[i]};
      std::vector<uint32_t> taken;
      result.divergence = CompareEach(options, taken);
      if (!result.divergence && options_.devices.size() > 1) {
        result.divergence = CompareJoined(taken, options);
      }
      compared.insert(taken.begin(), taken.end());
      result.operations_compared = compared.size();
      if (!options.devices.empty()) result.devices.push_back({options.devices[0], taken.size()});
      if (result.divergence) return result;
    }
    result.divergence = CompareJoined(operations_, options_);
    return result;
  }

 private:
  /// Adds to `taken` the operations that were compared.
  std::optional<Divergence> CompareEach(const CompileOptions& options,
                                        std::vector<uint32_t>& taken) const {
    for (const uint32_t& position : operations_) {
      const Status status = Compare({&position, 1}, Scope::kOneOperation, options);
      if (status.code() == Code::kUnsupported) continue;
      taken.push_back(position);
      if (!status.ok()) return Blame(position, status, options);
    }
    return {};
  }

  std::optional<Divergence> CompareJoined(std::span<const uint32_t> operations,
                                          const CompileOptions& options) const {
    const auto run_first = [&](size_t count) {
      const Status status = Compare(operations.first(count), Scope::kSeveral, options);
      return status.code() == Code::kUnsupported ? Status() : status;
    };
    if (operations.empty() || run_first(operations.size()).ok()) return {};
    const auto counts = std::views::iota(size_t{1}, operations.size());
    const size_t good = static_cast<size_t>(
        std::ranges::partition_point(counts, [&](size_t count) { return run_first(count).ok(); }) -
        counts.begin());
    Divergence divergence = Blame(operations[good], run_first(good + 1), options);
    divergence.description += " (only when it runs with the operations before it)";
    return divergence;
  }

  /// Fails with kUnsupported if the devices would not run these operations by themselves.
  Status Compare(std::span<const uint32_t> operations, Scope scope,
                 const CompileOptions& options) const {
    const GraphCase part = ExtractOperations(graph_, values_, operations);
    if (part.inputs.empty()) return Unsupported("the daemon would fold them");
    const auto compilation = Compile(part.graph, options);
    if (compilation.status().code() == Code::kBadData) return Unsupported("not by themselves");
    NND_TRY(compilation.status());
    NND_ASSIGN(const Values expected, EvaluateOnReference(part));
    NND_ASSIGN(const Values actual, Compute(*compilation, part.inputs));
    Tolerance tolerance = scope == Scope::kSeveral ? kJoined : kAlone;
    if (graph_.relaxed) tolerance.float32 = tolerance.float16;
    // A declared error grows here by as much as that of float16 does.
    NND_ASSIGN(const DeclaredError declared, DeclaredErrorOf(options.devices));
    const double coarse = tolerance.float16 * declared.float32 / Tolerance().float16;
    tolerance.float32 = std::max(tolerance.float32, coarse);
    tolerance.float16 = std::max(tolerance.float16, coarse);
    tolerance.quantized += declared.quantized_steps;
    const Subgraph& main = part.graph.main();
    const bool quantized = std::ranges::any_of(
        main.operands, [](const Operand& operand) { return operand.quantization.scale != 0; });
    for (size_t i = 0; i < main.outputs.size(); ++i) {
      const Status status = CompareTensors(main.output(i), expected[i], actual[i], tolerance);
      if (status.ok() || (scope == Scope::kSeveral &&
                          IsRoundingNoise(main.output(i), quantized, expected[i], actual[i])))
        continue;
      return status.Within(fmt::format("output {}", i));
    }
    return {};
  }

  Divergence Blame(uint32_t position, const Status& status, const CompileOptions& options) const {
    const Operation& operation = graph_.main().operations[position];
    const std::string& origin = graph_.main().operands[operation.outputs[0]].name;
    const std::string where = options.devices.size() == 1 ? " on " + options.devices[0] : "";
    return {position, fmt::format("operation {} ({}{}{}){}: {}", position, Name(operation.type),
                                  origin.empty() ? "" : ", ", origin, where, status.message())};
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
