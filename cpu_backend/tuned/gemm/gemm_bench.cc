// Times single layers on one core, beside the arithmetic peak of that core.
//
//   gemm_bench          a Markdown table, for each instruction set of the machine
//   gemm_bench --peak   the float32 and 8-bit peaks of the best one, in multiply-adds per ns
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <string_view>

#include "core/memory/buffer.h"
#include "cpu_backend/tuned/kernels/arm/features.h"
#include "cpu_backend/tuned/kernels/product_kernels.h"
#include "cpu_backend/tuned/kernels/x86/features.h"
#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OperandType;

/// The shortest of many calls.
template <typename Call>
double BestNs(const Call& call) {
  uint64_t best = UINT64_MAX;
  for (const Deadline end = Deadline::After(100'000'000); !end.passed();) {
    const uint64_t start = NowNs();
    call();
    best = std::min(best, NowNs() - start);
  }
  return static_cast<double>(best);
}

struct Peak {
  double floats = 0;
  double integers = 0;
};

#if defined(__x86_64__)
// Twelve independent multiplications, with no loads.
#define NND_TWELVE(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr"
#define NND_RATE(per_instruction, instruction)                                                    \
  (12.0 * kRounds * (per_instruction) / BestNs([] {                                               \
     int64_t rounds = kRounds;                                                                    \
     asm volatile("vzeroall\n1:\n" NND_TWELVE(instruction) "\ndec %0\njnz 1b\nvzeroupper"         \
                  : "+r"(rounds)                                                                  \
                  :                                                                               \
                  : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                    "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                \
   }))

Peak MeasurePeak(Isa isa) {
  static constexpr int64_t kRounds = 100'000;
  if (isa == kAvx2) {
    return {NND_RATE(8, "vfmadd231ps %%ymm14, %%ymm15, %%ymm\\n"),
            NND_RATE(16, "vpmaddwd %%ymm14, %%ymm15, %%ymm13; vpaddd %%ymm13, %%ymm\\n, %%ymm\\n")};
  }
  return {
      NND_RATE(16, "vfmadd231ps %%zmm14, %%zmm15, %%zmm\\n"),
      isa == kAvx512Vnni
          ? NND_RATE(64, "vpdpbusd %%zmm14, %%zmm15, %%zmm\\n")
          : NND_RATE(32, "vpmaddwd %%zmm14, %%zmm15, %%zmm13; vpaddd %%zmm13, %%zmm\\n, %%zmm\\n")};
}
#elif defined(__aarch64__)
// Sixteen independent multiplications, with no loads.
#define NND_RATE(per_instruction, instruction)                                               \
  (16.0 * kRounds * (per_instruction) / BestNs([] {                                          \
     int64_t rounds = kRounds;                                                               \
     asm volatile(                                                                           \
         ".arch armv8.2-a+dotprod+i8mm\nmovi v0.4s, 0\n1:\n"                                 \
         ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction              \
         "\n.endr\nsubs %0, %0, 1\nb.ne 1b"                                                  \
         : "+r"(rounds)                                                                      \
         :                                                                                   \
         : "cc", "v0", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", \
           "v26", "v27", "v28", "v29", "v30", "v31");                                        \
   }))

Peak MeasurePeak(Isa isa) {
  static constexpr int64_t kRounds = 100'000;
  return {NND_RATE(4, "fmla v\\n\\().4s, v0.4s, v0.4s"),
          isa == kNeonI8mm  ? NND_RATE(32, "smmla v\\n\\().4s, v0.16b, v0.16b")
          : isa == kNeonDot ? NND_RATE(16, "sdot v\\n\\().4s, v0.16b, v0.16b")
                            : NND_RATE(4, "smlal v\\n\\().4s, v0.4h, v0.4h")};
}
#else
Peak MeasurePeak(Isa /*isa*/) { return {}; }
#endif

struct Layer {
  const char* name;
  int64_t side;
  int64_t inputs;
  int64_t outputs;
  int64_t window = 1;
  int32_t stride = 1;
  bool depthwise = false;

  int64_t depth() const { return depthwise ? 1 : inputs; }
  Shape output() const { return {1, side / stride, side / stride, outputs}; }
  double multiply_adds() const {
    return static_cast<double>(output().elements() * window * window * depth());
  }
};

constexpr Layer kLayers[] = {
    {"1x1, 56x56, 24 to 144", 56, 24, 144},
    {"1x1, 14x14, 576 to 96", 14, 576, 96},
    {"1x1, 7x7, 320 to 1280", 7, 320, 1280},
    {"3x3 / 2, 224x224, 3 to 32", 224, 3, 32, 3, 2},
    {"3x3 / 2, 56x56, 64 to 128", 56, 64, 128, 3, 2},
    {"3x3, 56x56, 64 to 64", 56, 64, 64, 3},
    {"3x3, 7x7, 512 to 512", 7, 512, 512, 3},
    {"3x3 depthwise, 28x28, 192", 28, 192, 192, 3, 1, true},
    {"1x1, one pixel, 512 to 256", 1, 512, 256},
};

GraphCase MakeLayer(const Layer& layer, bool quantized) {
  Trial t;
  const OperandType type = quantized ? kTensorQuant8AsymmSigned : kTensorFloat32;
  const Quantization image{quantized ? 0.5F : 0};
  const Quantization weights{quantized ? 0x1p-12F : 0};
  const Shape filter = layer.depthwise
                           ? Shape{1, layer.window, layer.window, layer.outputs}
                           : Shape{layer.outputs, layer.window, layer.window, layer.inputs};
  std::vector<uint32_t> inputs{
      t.RandomInput({1, layer.side, layer.side, layer.inputs}, type, image),
      t.RandomConstant(filter, type, weights),
      t.RandomConstant({layer.outputs}, quantized ? kTensorInt32 : type,
                       {image.scale * weights.scale}),
      t.Int32(1),
      t.Int32(layer.stride),
      t.Int32(layer.stride)};
  if (layer.depthwise) inputs.push_back(t.Int32(1));
  inputs.push_back(t.Int32(0));
  t.Apply(layer.depthwise ? OpType::kDepthwiseConv2d : OpType::kConv2d, inputs, layer.output());
  return t.Finish();
}

Result<double> TimeLayer(const Layer& layer, bool quantized, Isa isa) {
  const GraphCase made = MakeLayer(layer, quantized);
  const std::shared_ptr<Device> device = CreateDevice({.isa = isa});
  NND_ASSIGN(const auto model,
             device->Prepare(std::make_shared<const Graph>(made.graph), {.threads = 1}));
  const Bytes& values = made.inputs[0].bytes;
  NND_ASSIGN(const Buffer from, Buffer::Allocate(values.size(), nullptr, "the input"));
  NND_ASSIGN(const Buffer to,
             Buffer::Allocate(layer.output().elements() * sizeof(float), nullptr, "the output"));
  std::ranges::copy(values.view(), from.data());
  const Argument input{from.data(), from.size(), made.inputs[0].shape};
  const Argument output{to.data(), to.size(), layer.output()};
  OutputShape shape;
  Outcome outcome{{&shape, 1}};
  Status status;
  const double ns = BestNs([&] { status = model->Execute({{&input, 1}, {&output, 1}}, outcome); });
  NND_TRY(status);
  return ns;
}

Status PrintTable(Isa isa) {
  const Peak peak = MeasurePeak(isa);
  fmt::print("{}: the peak is {:.0f} float32 and {:.0f} int8 multiply-adds per ns.\n\n", Name(isa),
             peak.floats, peak.integers);
  fmt::print(
      "| Layer | float32, us | of peak | int8, us | of peak |\n| --- | ---: | ---: | ---: | ---: "
      "|\n");
  for (const Layer& layer : kLayers) {
    fmt::print("| {} |", layer.name);
    for (const bool quantized : {false, true}) {
      NND_ASSIGN(const double ns, TimeLayer(layer, quantized, isa));
      fmt::print(" {:.1f} | {:.0f}% |", ns / 1e3,
                 100 * layer.multiply_adds() / ns / (quantized ? peak.integers : peak.floats));
    }
    fmt::print("\n");
  }
  fmt::print("\n");
  return {};
}

Status Run(bool only_peak) {
  if (gemm::KernelsFor(BestIsa()) == nullptr) {
    return {Code::kOpFailed, "these kernels need AVX2 or 64-bit NEON"};
  }
  if (only_peak) {
    const Peak peak = MeasurePeak(BestIsa());
    fmt::print("{:.1f} {:.1f}\n", peak.floats, peak.integers);
    return {};
  }
  for (const Isa isa : AvailableIsas()) {
    if (gemm::KernelsFor(isa) != nullptr) NND_TRY(PrintTable(isa));
  }
  return {};
}

}  // namespace
}  // namespace nnd::tuned

int main(int argc, char** argv) {
  const nnd::Status status = nnd::tuned::Run(argc > 1 && std::string_view(argv[1]) == "--peak");
  if (!status.ok()) fmt::print(stderr, "gemm_bench: {}\n", status.message());
  return status.ok() ? 0 : 1;
}
