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
  builder.MarkOutput(builder.Apply(
      OpType::kFullyConnected,
      {builder.Input(type, shape, quantization), builder.Constant(type, {kSide, kSide}, Bytes::Of(weights), quantization),
       builder.Constant(kReal ? type : OperandType::kTensorInt32, {kSide}, Bytes::Of(std::vector<Bias>(kSide)), quantization),
       builder.Int32(0)},
      shape));
  return std::make_shared<const Graph>(builder.Build());
}

Result<std::shared_ptr<PreparedModel>> LoadLayer(const std::shared_ptr<const Provider>& provider,
                                                 const std::shared_ptr<const Graph>& graph) {
  NND_ASSIGN(const OnnxModel model, WriteOnnx(*graph));
  return LoadModel(provider, graph, model, {.threads = 1});
}

Result<bool> RoundsFloat32(const PreparedModel& layer) {
  // Too many bits for float16, bfloat16 and TF32, and few enough for any order of summing.
  constexpr float kFine = 1 + 0x1p-18F;
  std::vector<float> x(kSide * kSide, kFine);
  std::vector<float> y(x.size());
  const auto argument = [](std::vector<float>& values) {
    return Argument{reinterpret_cast<std::byte*>(values.data()), values.size() * sizeof(float), {kSide, kSide}};
  };
  const Argument input = argument(x);
  const Argument output = argument(y);
  OutputShape shape{output.shape};
  Outcome outcome{.output_shapes = {&shape, 1}};
  NND_TRY(layer.Execute({.inputs = {&input, 1}, .outputs = {&output, 1}}, outcome));
  return x != y;
}

}  // namespace

Result<Traits> FindTraits(const std::shared_ptr<const Provider>& provider) {
  Traits traits;
  auto make_layer = IdentityLayer<float>;
  if (const auto real = LoadLayer(provider, make_layer(kSide)); real.ok()) {
    NND_ASSIGN(traits.rounds_float32, RoundsFloat32(**real));
  } else {
    make_layer = IdentityLayer<uint8_t>;
    if (!LoadLayer(provider, make_layer(kSide)).ok()) {
      return real.status().Within(provider->name() +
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
