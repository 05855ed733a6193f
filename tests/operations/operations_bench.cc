// Times every operation on nnd-cpu, in each type that it takes, on one core. Prints a Markdown
// table of each time over a bound: that of copying the bytes, or of the arithmetic at the rate of a
// large matrix product, whichever is longer. A star marks a reference kernel.
//
//   operations_bench [OPERATION...]
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/memory/buffer.h"
#include "core/ops/op_table.h"
#include "core/ops/validate.h"
#include "cpu_backend/tuned/tuned_device.h"
#include "tests/support/large_cases.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr std::pair<OperandType, std::string_view> kTypes[] = {{kTensorFloat32, "f32"},
                                                               {kTensorFloat16, "f16"},
                                                               {kTensorFloat64, "f64"},
                                                               {kTensorQuant8Asymm, "u8"},
                                                               {kTensorQuant8AsymmSigned, "i8"},
                                                               {kTensorQuant8Symm, "s8"},
                                                               {kTensorQuant16Asymm, "u16"},
                                                               {kTensorQuant16Symm, "s16"},
                                                               {kTensorInt32, "i32"},
                                                               {kTensorInt64, "i64"},
                                                               {kTensorBool8, "bool"}};

/// Shapes as models have them, where the large case is one that no exporter writes.
constexpr LargeCase kUsualCases[] = {
    {"SOFTMAX", "T[1000,1000] 1.0"},
    {"LOG_SOFTMAX", "T[1000,1000] 1.0 1"},
    {"L2_NORMALIZATION", "T[1000,512]"},
    {"LAYER_NORM", "T[1000,512] T[512]*2 1 0.01f"},
    {"RMS_NORM", "T[1000,512] T[512] 1 0.01f"},
    {"INSTANCE_NORMALIZATION", "T[1,128,128,32] 1.0 0.0 0.01 false"},
    {"ADD", "T[1000000]*2 0"},
    {"SUB", "T[1000000]*2 0"},
    {"MUL", "T[1000000]*2 0"},
    {"MEAN", "T[1,128,128,64] i=1,2 1"},
    {"DEPTHWISE_CONV_2D", "T[1,56,56,128] T[1,7,7,128] B[128] 1 1 1 1 0"},
    {"GROUPED_CONV_2D", "T[1,56,56,128] T[128,3,3,32] B[128] 1 1 1 4 0 false"},
    {"TRANSPOSE_CONV_2D", "T[1,56,56,64] T[64,2,2,64] B[64] 0 0 0 0 2 2 0 false"},
    {"AVERAGE_POOL_2D", "T[1,112,112,64] 1 2 2 3 3 0"},
    {"MAX_POOL_2D", "T[1,112,112,64] 1 2 2 3 3 0"},
    {"RESIZE_BILINEAR", "T[1,64,64,64] 128 128 false false true"},
    {"RESIZE_NEAREST_NEIGHBOR", "T[1,64,64,64] 128 128 false false true"},
    {"GRID_SAMPLE", "T[8,32,40,40] T[8,300,4,2]=0.1,-0.7,0.93,0.4,-0.2 1 0 false"},
    {"BATCH_MATMUL", "T[8,200,64]*2 false true"},
    {"FULLY_CONNECTED", "T[200,512] T[512,512] B[512] 0"},
    {"TOPK_V2", "T[1,500000] 300 > T i"},
    {"TOP_K_AXIS", "T[1,500000] l=300 1 true > T l"},
    {"GATHER", "T[1000,256] 0 i[4000]=2,0,700"},
    {"TAKE", "T[1000,256] l[4000]=2,0,700 0 0"},
    {"EMBEDDING_LOOKUP", "i[4000]=2,0,700 T[1000,256]"},
    {"QUANTIZE_LINEAR", "f[1000000] f[1] T[1] 0 0"},
    {"DEQUANTIZE_LINEAR", "T[1000000] f[1] T[1] 0 0 > f"},
    {"RANDOM_MULTINOMIAL", "T[50,4096]=0 4096 i=0,0 > i"},
    {"DFT", "T[500,512,1] l=512 l=1 false true"}};

template <typename Call>
double BestNs(const Call& call) {
  uint64_t best = UINT64_MAX;
  const Deadline end = Deadline::After(5'000'000);
  for (int turn = 0; turn < 2 || !end.passed(); ++turn) {
    const uint64_t start = NowNs();
    call();
    best = std::min(best, NowNs() - start);
  }
  return static_cast<double>(best);
}

struct Measurement final : ExecutionObserver {
  void OnOperation(uint32_t /*index*/, std::string_view kernel, uint64_t /*start_ns*/,
                   uint64_t /*end_ns*/) override {
    by_reference |= kernel == "reference";
  }

  double ns = 0;
  double bytes = 0;
  double cost = 0;
  bool by_reference = false;
};

Result<Measurement> Measure(const Example& example, std::span<const Buffer> room) {
  Graph graph = LargeGraphOf(example);
  Operand& operand = graph.main().operands[graph.main().inputs[0]];
  const Bytes value = std::exchange(operand.value, {});
  operand.lifetime = Lifetime::kInput;
  const Argument input{const_cast<std::byte*>(value.data()), value.size(), operand.shape};
  NND_TRY(ValidateGraph(graph).status());
  NND_ASSIGN(const auto model,
             CreateTunedDevice()->Prepare(std::make_shared<Graph>(graph), {.threads = 1}));
  std::vector<Argument> outputs;
  std::vector<OutputShape> shapes;
  for (size_t i = 0; i < example.outputs.size(); ++i) {
    outputs.push_back({room[i].data(), room[i].size(), graph.main().output(i).shape});
    shapes.push_back({outputs.back().shape});
  }
  Measurement measured;
  Outcome outcome{.output_shapes = shapes};
  Status status;
  measured.ns = BestNs([&] {
    status =
        model->Execute({.inputs = {&input, 1}, .outputs = outputs, .observer = &measured}, outcome);
  });
  NND_TRY(status);
  std::vector<Tensor> tensors;
  for (const Operand& each : example.inputs) tensors.push_back(Tensor::Declared(each));
  for (size_t i = 0; i < shapes.size(); ++i) {
    tensors.emplace_back(Tensor::Declared(example.outputs[i])).shape = shapes[i].shape;
  }
  for (const Tensor& tensor : tensors)
    measured.bytes += tensor.omitted ? 0 : static_cast<double>(tensor.size_bytes());
  const size_t count = example.inputs.size();
  measured.cost =
      OperationCost({example.type, {tensors.data(), count}, std::span(tensors).subspan(count)});
  return measured;
}

Status Run(std::span<char*> names) {
  std::vector<Buffer> room;
  for (int i = 0; i < 6; ++i) {
    NND_ASSIGN(room.emplace_back(), Buffer::Allocate(64 << 20, nullptr, "an output"));
  }
  constexpr size_t kCopied = 4 << 20;
  std::memset(room[1].data(), 1, kCopied);
  const double byte_ns =
      BestNs([&] { std::memcpy(room[0].data(), room[1].data(), kCopied); }) / (2 * kCopied);
  NND_ASSIGN(const Measurement product,
             Measure(ParseExample(OpType::kFullyConnected, "T[200,512] T[512,512] B[512] 0",
                                  kTensorFloat32),
                     room));
  fmt::print("| Operation | Time over the bound |\n| --- | --- |\n");
  for (const OpType type : OperationsWithKernels()) {
    const std::string name(Name(type));
    if (!names.empty() && std::ranges::count(names, name) == 0) continue;
    const auto* const usual = std::ranges::find(kUsualCases, name, &LargeCase::operations);
    const LargeCase large = usual != std::end(kUsualCases) ? *usual : LargeCasesOf(type)[0];
    std::string cells;
    for (const auto& [main, label] : kTypes) {
      if (main != large.main && large.operands.find('T') == std::string_view::npos &&
          large.operands.find('>') != std::string_view::npos)
        continue;
      const Result<Measurement> m = Measure(ParseExample(type, large.operands, main), room);
      if (!m.ok()) continue;
      const double bound_ns = std::max(m->bytes * byte_ns, m->cost * product.ns / product.cost);
      cells += fmt::format(" {} {:.0f}{}", label, m->ns / bound_ns, m->by_reference ? "\\*" : "");
    }
    if (cells.empty()) return OpFailed("{} runs in no type", name);
    fmt::print("| {} |{} |\n", name, cells);
  }
  return {};
}

}  // namespace
}  // namespace nnd

int main(int argc, char** argv) {
  const nnd::Status status = nnd::Run(std::span(argv, argc).subspan(1));
  if (!status.ok()) fmt::print(stderr, "operations_bench: {}\n", status.message());
  return status.ok() ? 0 : 1;
}
