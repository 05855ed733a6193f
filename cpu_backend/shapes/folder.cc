#include "cpu_backend/shapes/folder.h"

#include <algorithm>

#include "cpu_backend/reference/interpreter.h"

namespace nnd {
namespace {

// Enough for the masks, position tables and anchors that models build from their shapes.
constexpr uint64_t kFreeResultBytes = uint64_t{32} << 20;
constexpr uint64_t kFreeTotalBytes = uint64_t{256} << 20;
constexpr double kFreeWork = 2e8;
// Enough to widen every weight from 8 bits to 32, and to rearrange it a few times.
constexpr uint64_t kMaxGrowth = 4;
constexpr double kWorkPerConstantByte = 8;
// For kernels whose work depends on the data.
constexpr uint64_t kMaxFoldingNs = 20'000'000'000;

uint64_t ConstantBytes(const Graph& graph) {
  uint64_t bytes = 0;
  for (const Subgraph& subgraph : graph.subgraphs) {
    for (const Operand& operand : subgraph.operands) bytes += operand.value.size();
  }
  return bytes;
}

Bytes Integers(std::span<const int64_t> values, OperandType type) {
  if (type == OperandType::kTensorInt64) return Bytes::Copy(std::as_bytes(values));
  return Bytes::Of(std::vector<int32_t>(values.begin(), values.end()));
}

}  // namespace

bool OnlyChangesShape(OpType type) {
  using enum OpType;
  return type == kReshape || type == kReshapeInherit || type == kSqueeze || type == kSqueezeAxes ||
         type == kExpandDims || type == kUnsqueeze;
}

ConstantFolder::ConstantFolder(const Graph& graph, const std::shared_ptr<MemoryAccount>& account,
                               Supervision supervision)
    : graph_(graph),
      request_{.deadline = supervision.deadline.OrEarlier(Deadline::After(kMaxFoldingNs)),
               .control = supervision.control} {
  const uint64_t constant_bytes = ConstantBytes(graph);
  account_ = std::make_shared<MemoryAccount>("the limit on folded constants",
                                             kFreeTotalBytes + 2 * kMaxGrowth * constant_bytes,
                                             account ? account : MemoryAccount::Process());
  work_left_ = kFreeWork + kWorkPerConstantByte * static_cast<double>(constant_bytes);
}

bool ConstantFolder::Afford(const OpContext& op) {
  const auto bytes_of = [](std::span<const Tensor> tensors) {
    double bytes = 0;
    for (const Tensor& tensor : tensors) {
      if (!tensor.omitted && tensor.shape.known()) bytes += tensor.size_bytes();
    }
    return bytes;
  };
  const double result_bytes = bytes_of(op.outputs());
  const double work = std::max(OperationCost(op), result_bytes / 4);
  if (result_bytes > std::max<double>(kFreeResultBytes, kMaxGrowth * bytes_of(op.inputs())) ||
      work > work_left_) {
    return false;
  }
  work_left_ -= work;
  return true;
}

Result<std::vector<Bytes>> ConstantFolder::Fold(const Subgraph& subgraph,
                                                const Operation& operation, const OpContext& op,
                                                std::span<const Bytes> values) {
  using Values = std::vector<Bytes>;
  if (op.type() == OpType::kShape) {
    return Values{Integers(op.input(0).shape.dims(), op.output(0).type())};
  }
  if (op.type() == OpType::kRank) {
    const auto rank = static_cast<int64_t>(op.input(0).rank());
    return Values{Integers({&rank, 1}, op.output(0).type())};
  }
  const auto known = [](const Tensor& input) { return input.omitted || input.data != nullptr; };
  if (!std::ranges::all_of(op.inputs(), known) || FindOp(op.type())->random) return Values();
  if (OnlyChangesShape(op.type())) return Values{values[0]};
  if (!Afford(op)) return Values();

  std::vector<Value> inputs;
  for (const Tensor& input : op.inputs()) inputs.push_back({input, {}});
  Interpreter interpreter(graph_, KernelTable::Standard(), request_, account_);
  const Result<std::vector<Value>> results = interpreter.RunOperation(subgraph, operation, inputs);
  if (const Code code = results.status().code(); code != Code::kOk) {
    if (code == Code::kBadData || code == Code::kOpFailed) return results.status();
    return Values();
  }
  Values folded;
  for (const Value& result : *results) {
    op.output(folded.size()).shape = result.tensor.shape;
    folded.emplace_back(std::span(result.tensor.data, result.tensor.size_bytes()), result.storage);
  }
  return folded;
}

}  // namespace nnd
