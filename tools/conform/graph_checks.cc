#include "tools/conform/graph_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/conform/precision.h"
#include "tools/random_graph/draft.h"
#include "tools/random_graph/shrink.h"

namespace nnd::conform {
namespace {

/// Of a wide graph's other axes.
constexpr int64_t kNarrowDim = 4;

struct Finding {
  Status problem;
  /// Set if the arithmetic is wrong: the inputs for which it is.
  std::optional<Values> wrong_for;
};

/// Nothing but the arithmetic can make the values of a first, synchronous run wrong.
Finding RunPlainly(const DeviceInfo& device, const Subject& subject, size_t turn,
                   ErrorSums* sums = nullptr) {
  const auto compilation = Compile(subject.graph(), {.devices = {device.name}});
  if (!compilation.ok()) return {compilation.status().Within("compiling what it supports")};
  const Result<Values> outputs = Compute(*compilation, subject.inputs(turn));
  if (!outputs.ok()) return {outputs.status().Within("synchronous execution")};
  Status status = subject.Check(turn, outputs, sums);
  if (status.ok()) return {};
  return {std::move(status), subject.inputs(turn)};
}

/// Judges graphs that were made with one set of options.
class Judge {
 public:
  Judge(const DeviceInfo& device, const RandomGraphOptions& options)
      : device_(device), options_(options) {}

  Finding Plainly(const GraphCase& graph_case, ErrorSums* sums = nullptr) const {
    const Result<Subject> subject = SubjectOf(graph_case, 1);
    return subject.ok() ? RunPlainly(device_, *subject, 0, sums) : Finding{subject.status()};
  }

  Finding InEveryMode(const GraphCase& graph_case) const {
    const Result<Subject> subject = SubjectOf(graph_case, kInputSets);
    if (!subject.ok()) return {subject.status()};
    Status status = RunInEveryMode(device_, *subject);
    for (size_t turn = 0; status.code() == Code::kOpFailed && turn < kInputSets; ++turn) {
      if (Finding plain = RunPlainly(device_, *subject, turn); plain.wrong_for) return plain;
    }
    return {std::move(status)};
  }

  /// Cuts the graph down to one that fails in the same way.
  Failure Report(GraphCase graph_case, Finding finding, uint64_t shrink_ns) const {
    const Code code = finding.problem.code();
    const bool arithmetic = finding.wrong_for.has_value();
    if (finding.wrong_for) graph_case.inputs = *finding.wrong_for;
    // Once the driver has crashed or hung, everything fails, whatever its size.
    if (code != Code::kDeadObject && code != Code::kUnavailableDevice) {
      const Deadline until = Deadline::After(shrink_ns);
      graph_case = Shrink(graph_case, options_, EvaluateOnReference, [&](const GraphCase& smaller) {
        if (until.passed() || !options_.accepts(smaller.graph)) return false;
        Finding again = arithmetic ? Plainly(smaller) : InEveryMode(smaller);
        if (again.problem.code() != code || again.wrong_for.has_value() != arithmetic) return false;
        finding = std::move(again);
        return true;
      });
    }
    return {std::string(finding.problem.message()), ToString(graph_case),
            arithmetic ? ArithmeticTitle(graph_case.graph) : ""};
  }

  static std::string ArithmeticTitle(const Graph& graph) {
    std::vector<std::string> names;
    for (const Operation& operation : graph.main().operations)
      names.push_back(Name(operation.type));
    return fmt::format("wrong arithmetic in {}", fmt::join(names, ", "));
  }

 private:
  Result<Subject> SubjectOf(const GraphCase& graph_case, size_t set_count) const {
    return Subject::Create(graph_case, set_count,
                           ToleranceFor(device_, graph_case.graph, options_.wide_dim));
  }

  const DeviceInfo& device_;
  const RandomGraphOptions& options_;
};

/// Layers get one less, the same and one more than each round size, and others one of those.
std::vector<int64_t> SizesFor(OpType type, Random& random) {
  std::vector<int64_t> sizes;
  for (const int64_t round : {32, 64, 128, 256}) {
    if (IsLayer(type)) {
      sizes.insert(sizes.end(), {round - 1, round, round + 1});
    } else {
      sizes.push_back(round + (round == 256 ? 1 : random.Int(-1, 1)));
    }
  }
  return sizes;
}

}  // namespace

bool IsLayer(OpType type) {
  using enum OpType;
  constexpr OpType kLayers[] = {kConv2d,          kDepthwiseConv2d, kGroupedConv2d,
                                kTransposeConv2d, kFullyConnected,  kBatchMatmul};
  return std::ranges::find(kLayers, type) != std::end(kLayers);
}

Status RunInEveryMode(const DeviceInfo& device, const Subject& subject) {
  const auto compilation = Compile(subject.graph(), {.devices = {device.name}});
  if (!compilation.ok()) return compilation.status().Within("compiling what it supports");
  size_t turn = 0;
  for (const Mode& mode : AllModes()) {
    const Status status = subject.Check(turn, mode.run(*compilation, subject.inputs(turn)));
    if (!status.ok()) return status.Within(fmt::format("{} execution", mode.name));
    ++turn;
  }
  return {};
}

std::optional<Failure> CheckGraph(const DeviceInfo& device, const GraphCase& graph_case,
                                  const RandomGraphOptions& options, uint64_t shrink_ns) {
  const Judge judge(device, options);
  Finding finding = judge.InEveryMode(graph_case);
  if (finding.problem.ok()) return std::nullopt;
  return judge.Report(graph_case, std::move(finding), shrink_ns);
}

std::optional<Failure> CheckSizes(const DeviceInfo& device, uint64_t seed,
                                  RandomGraphOptions options, uint64_t shrink_ns) {
  Random random(seed);
  options.max_dim = kNarrowDim;
  const Judge judge(device, options);
  ErrorSums sums;
  std::optional<GraphCase> noisiest;
  double most_squares = -1;
  for (const int64_t size : SizesFor(options.forms.front().op, random)) {
    options.wide_dim = size;
    // A device may refuse any size, and some operations cannot have every one.
    std::optional<GraphCase> graph_case = RandomGraph(random.Next(), options);
    if (!graph_case) continue;
    const double before = sums.squares;
    Finding finding = judge.Plainly(*graph_case, &sums);
    if (!finding.problem.ok()) return judge.Report(*graph_case, std::move(finding), shrink_ns);
    if (sums.squares - before <= most_squares) continue;
    most_squares = sums.squares - before;
    noisiest = std::move(graph_case);
  }
  if (!noisiest) return std::nullopt;
  const Status status = CheckBiasAndNoise(device, noisiest->graph.main().output(0).type, sums);
  if (status.ok()) return std::nullopt;
  return Failure{std::string(status.message()), ToString(*noisiest),
                 Judge::ArithmeticTitle(noisiest->graph)};
}

}  // namespace nnd::conform
