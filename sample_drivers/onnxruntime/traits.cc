#include "traits.h"

#include "model.h"
#include "nnd/graph_builder.h"
#include "nnd/op_type.h"

namespace nnd::ort {
namespace {

/// Large enough for matrix units to be used.
constexpr int64_t kSide = 64;

/// A fully connected layer that gives `rows` rows of its input back.
template <typename T>
std::shared_ptr<const Graph> IdentityLayer(int64_t rows) {
  constexpr bool kReal = std::is_same_v<T, float>;
  using Bias = std::conditional_t<kReal, float, int32_t>;
  const OperandType type = kReal ? OperandType::kTensorFloat32 : OperandType::kTensorQuant8Asymm;
  const Quantization quantization{kReal ? 0.0F : 1.0F};
  std::vector<T> weights(kSide * kSide);
  for (int64_t at = 0; at < kSide; ++at) weights[at * kSide + at] = 1;
  GraphBuilder builder;
  const Shape shape{rows, kSide};
  builder.MarkOutput(
      builder.Apply(OpType::kFullyConnected,
                    {builder.Input(type, shape, quantization),
                     builder.Constant(type, {kSide, kSide}, Bytes::Of(weights), quantization),
                     builder.Constant(kReal ? type : OperandType::kTensorInt32, {kSide},
                                      Bytes::Of(std::vector<Bias>(kSide)), quantization),
                     builder.Int32(0)},
                    shape));
  return std::make_shared<const Graph>(builder.Build());
}

Result<std::shared_ptr<PreparedModel>> LoadLayer(const std::shared_ptr<const Provider>& provider,
                                                 const std::shared_ptr<const Graph>& graph) {
  NND_ASSIGN(const OnnxModel model, WriteOnnx(*graph));
  return LoadModel(provider, graph, model, {.threads = 1});
}

/// Runs a layer from one square matrix to another.
template <typename T>
Result<std::vector<T>> RunLayer(const PreparedModel& layer, std::vector<T> values) {
  const auto argument = [](std::vector<T>& matrix) {
    return Argument{
        reinterpret_cast<std::byte*>(matrix.data()), matrix.size() * sizeof(T), {kSide, kSide}};
  };
  const Argument input = argument(values);
  std::vector<T> result(kSide * kSide);
  const Argument output = argument(result);
  OutputShape shape{output.shape};
  Outcome outcome{.output_shapes = {&shape, 1}};
  NND_TRY(layer.Execute({.inputs = {&input, 1}, .outputs = {&output, 1}}, outcome));
  return result;
}

Result<float> Float32Error(const PreparedModel& layer) {
  // Bits that only float32 keeps, and then bits that float16 and TF32 keep but bfloat16 loses.
  std::vector<float> x(kSide * kSide, 1 + 0x1p-18F);
  x.back() = 1 + 0x1p-10F;
  NND_ASSIGN(const std::vector<float> y, RunLayer<float>(layer, x));
  if (x == y) return 0.0F;
  return x.back() == y.back() ? 0.005F : 0.04F;
}

/// On x86 without VNNI, pairs of products of unsigned and signed bytes are summed in 16 bits.
bool SaturatesProducts(const std::shared_ptr<const Provider>& provider) {
  constexpr int kExpected = 200;
  constexpr OperandType kBytes = OperandType::kTensorQuant8Asymm;
  GraphBuilder builder;
  const uint32_t y = builder.Temporary(kBytes, {kSide, kSide}, {kSide * 255.0F * 127 / kExpected});
  builder.AddOperation(OpType::kFullyConnected,
                       {builder.Input(kBytes, {kSide, kSide}, {1}),
                        builder.Constant(OperandType::kTensorQuant8Symm, {kSide, kSide},
                                         Bytes::Of(std::vector<int8_t>(kSide * kSide, 127)), {1}),
                        builder.Omitted(OperandType::kTensorInt32), builder.Int32(0)},
                       {y});
  builder.MarkOutput(y);
  const auto layer = LoadLayer(provider, std::make_shared<const Graph>(builder.Build()));
  if (!layer.ok()) return false;
  const auto sums = RunLayer<uint8_t>(**layer, std::vector<uint8_t>(kSide * kSide, 255));
  return sums.ok() && sums->front() < kExpected - 2;
}

}  // namespace

Result<Traits> FindTraits(const std::shared_ptr<const Provider>& provider) {
  // Weights reach ONNX Runtime without a copy in protobuf.
  Traits traits{
      .writer = {.external_bytes = 4096, .unsigned_weights = SaturatesProducts(provider)}};
  auto make_layer = IdentityLayer<float>;
  if (const auto real = LoadLayer(provider, make_layer(kSide)); real.ok()) {
    NND_ASSIGN(traits.float32_error, Float32Error(**real));
  } else {
    make_layer = IdentityLayer<uint8_t>;
    if (!LoadLayer(provider, make_layer(kSide)).ok()) {
      return real.status().Within(
          provider->name() +
          " runs neither a float nor an 8-bit layer, so it seems to have no "
          "device; --verbose shows its log");
    }
  }
  traits.takes_open_shapes = LoadLayer(provider, make_layer(kUnknownDim)).ok();
  NND_ASSIGN(const OnnxModel model, WriteOnnx(*make_layer(kSide)));
  traits.writer_hash = std::hash<std::string>()(model.proto);
  if (const Result<std::string> context = Session::Compile(*provider, model); context.ok()) {
    traits.saves_context = Session::Create(provider, {.proto = *context}, 1).ok();
  }
  return traits;
}

}  // namespace nnd::ort
