#include "tests/support/trial.h"

#include <algorithm>
#include <random>

#include "core/base/half.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "tests/support/run_graph.h"

namespace nnd::tuned {
namespace {

/// Gives each execution an observer that lists kernels.
class Watched final : public PreparedModel, public ExecutionObserver {
 public:
  Watched(const PreparedModel& model, std::vector<std::string>* kernels)
      : model_(model), kernels_(kernels) {}

  Status Execute(const Request& request, Outcome& outcome) const override {
    Request watched = request;
    if (kernels_ != nullptr) {
      kernels_->clear();
      watched.observer = const_cast<Watched*>(this);
    }
    return model_.Execute(watched, outcome);
  }
  void OnOperation(uint32_t /*index*/, std::string_view kernel, uint64_t /*start_ns*/,
                   uint64_t /*end_ns*/) override {
    kernels_->emplace_back(kernel);
  }

 private:
  const PreparedModel& model_;
  std::vector<std::string>* kernels_;
};

template <typename T, typename Generate>
Bytes Generated(int64_t count, Generate generate) {
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(generate());
  return Bytes::Of(values);
}

bool IsBrief() {
  return std::getenv("NND_TEST_BRIEF") != nullptr;
}  // NOLINT(concurrency-mt-unsafe)

}  // namespace

Result<std::vector<TensorValue>> Evaluate(const GraphCase& graph_case, Device* device,
                                          uint32_t threads, std::vector<std::string>* kernels) {
  const Graph& graph = graph_case.graph;
  std::vector<TestTensor> inputs;
  for (const TensorValue& input : graph_case.inputs) {
    inputs.push_back(graph.main().input(inputs.size()));
    inputs.back().shape = input.shape;
    inputs.back().value = input.bytes;
  }
  const std::shared_ptr<Device> reference = CreateReferenceDevice();
  NND_TRY(ValidateGraph(graph).status());
  NND_ASSIGN(const auto model,
             (device == nullptr ? *reference : *device)
                 .Prepare(std::make_shared<const Graph>(graph), {.threads = threads}));
  NND_ASSIGN(const auto outputs, RunPrepared(Watched(*model, kernels), graph, inputs));
  std::vector<TensorValue> values;
  for (const TestTensor& output : outputs) values.push_back({output.shape, output.value});
  return values;
}

uint64_t Seeds(uint64_t usual) {
  const char* effort = std::getenv("NND_TEST_EFFORT");  // NOLINT(concurrency-mt-unsafe)
  return usual * (effort == nullptr ? 1 : std::stoul(effort));
}

std::vector<CompilerOptions> EachIsa() {
  std::vector<CompilerOptions> variants;
  for (const Isa isa : AvailableIsas()) variants.push_back({.isa = isa, .min_threaded_ns = 0});
  if (IsBrief() && variants.size() > 2) return {variants.back()};
  return variants;
}

std::vector<CompilerOptions> EachPass() {
  if (IsBrief()) return {{PassSet::All()}};
  std::vector<CompilerOptions> variants{{PassSet::All()}, {PassSet::None()}};
  for (uint8_t pass = 0; Pass{pass} != Pass::kCount; ++pass) {
    variants.push_back({PassSet::None().With(Pass{pass})});
    variants.push_back({PassSet::All().Without(Pass{pass})});
  }
  return variants;
}

Bytes Trial::RandomValues(const Shape& shape, OperandType type, float bound) {
  std::mt19937_64 engine(++seed_);
  const auto real = [&] { return bound * (static_cast<float>(engine() >> 40) * 0x1p-23F - 1); };
  const int64_t count = shape.elements();
  switch (type) {
    case kFloat: return Generated<float>(count, real);
    case OperandType::kTensorFloat16: return Generated<Half>(count, real);
    case OperandType::kTensorInt32: return Generated<int32_t>(count, real);
    case OperandType::kTensorInt64: return Generated<int64_t>(count, real);
    case OperandType::kTensorBool8: return Generated<uint8_t>(count, [&] { return engine() % 2; });
    default: return Generated<uint8_t>(SizeBytes(type, shape), std::ref(engine));
  }
}

uint32_t Trial::RandomInput(const Shape& shape, OperandType type, const Quantization& quantization,
                            float bound) {
  inputs_.push_back({shape, RandomValues(shape, type, bound)});
  return Input(type, shape, quantization);
}

uint32_t Trial::RandomConstant(const Shape& shape, OperandType type,
                               const Quantization& quantization, float bound) {
  return Constant(type, shape, RandomValues(shape, type, bound), quantization);
}

uint32_t Trial::InputOf(OperandType type, const Shape& shape, Bytes value) {
  inputs_.push_back({shape, std::move(value)});
  return Input(type, shape);
}

uint32_t Trial::FloatTensor(const Shape& shape, const std::vector<float>& values) {
  return Constant(kFloat, shape, Bytes::Of(values));
}

std::vector<uint32_t> Trial::Run(OpType type, std::vector<uint32_t> inputs,
                                 const std::vector<Operand>& outputs) {
  std::vector<uint32_t> results;
  for (const Operand& output : outputs) {
    results.push_back(Temporary(output.type, Shape::UnknownRank(), output.quantization));
  }
  AddOperation(type, std::move(inputs), results);
  return results;
}

GraphCase Trial::Finish() const {
  GraphBuilder builder = *this;  // NOLINT(cppcoreguidelines-slicing): the rest is not needed.
  std::vector<uint32_t> unread;
  for (const Operation& operation : builder.subgraph().operations) {
    for (const uint32_t input : operation.inputs) std::erase(unread, input);
    unread.insert(unread.end(), operation.outputs.begin(), operation.outputs.end());
  }
  for (const uint32_t result : unread) {
    if (builder.operand(result).lifetime == Lifetime::kTemporary) builder.MarkOutput(result);
  }
  return {builder.Build(), inputs_};
}

testing::AssertionResult Trial::Matches(const Tolerance& tolerance) const {
  const GraphCase graph_case = Finish();
  const Result<std::vector<TensorValue>> expected = Evaluate(graph_case, nullptr);
  if (!expected.ok()) return testing::AssertionFailure() << "reference: " << expected.status();
  std::vector<CompilerOptions> variants = EachIsa();
  std::ranges::copy(EachPass(), std::back_inserter(variants));
  for (size_t index = 0; index < variants.size(); ++index) {
    const uint32_t threads = variants[index].min_threaded_ns == 0 ? 0 : 1;
    const auto actual = Evaluate(graph_case, CreateDevice(variants[index]).get(), threads);
    const Status status = actual.ok()
                              ? CompareOutputs(graph_case.graph, *expected, *actual, tolerance)
                              : actual.status();
    if (!status.ok()) return testing::AssertionFailure() << "variant " << index << ": " << status;
  }
  return testing::AssertionSuccess();
}

std::string Trial::Kernels() const {
  const GraphCase graph_case = Finish();
  std::vector<std::string> kernels;
  const auto outputs = Evaluate(graph_case, CreateDevice({}).get(), 1, &kernels);
  if (!outputs.ok()) return std::string(outputs.status().message());
  std::string names;
  for (const std::string& kernel : kernels) names += (names.empty() ? "" : ", ") + kernel;
  return names;
}

testing::AssertionResult Trial::MatchesFast(const Tolerance& tolerance) const {
  const std::string kernels = Kernels();
  if (kernels.find("reference") == std::string::npos) return Matches(tolerance);
  return testing::AssertionFailure() << "the kernels are " << kernels;
}

}  // namespace nnd::tuned
