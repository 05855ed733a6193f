#include "tests/support/run_graph.h"

#include <algorithm>
#include <cmath>
#include <ostream>

#include "core/base/half.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "nnd/graph_builder.h"

namespace nnd {
namespace {

template <typename T>
std::vector<double> NumbersOf(const TestTensor& tensor) {
  const std::span<const T> values = tensor.value.as<T>();
  return {values.begin(), values.end()};
}

}  // namespace

TestTensor Floats(const Shape& shape, const std::vector<float>& values) {
  return MakeTensor(OperandType::kTensorFloat32, shape, values);
}
TestTensor Halves(const Shape& shape, const std::vector<float>& values) {
  return MakeTensor(OperandType::kTensorFloat16, shape,
                    std::vector<Half>(values.begin(), values.end()));
}
TestTensor Ints(const Shape& shape, const std::vector<int32_t>& values) {
  return MakeTensor(OperandType::kTensorInt32, shape, values);
}
TestTensor IntScalar(int32_t value) {
  return MakeTensor<int32_t>(OperandType::kInt32, {}, {value});
}
TestTensor FloatScalar(float value) {
  return MakeTensor<float>(OperandType::kFloat32, {}, {value});
}
TestTensor BoolScalar(bool value) {
  return MakeTensor<uint8_t>(OperandType::kBool, {}, {static_cast<uint8_t>(value)});
}
TestTensor OmittedTensor(OperandType type) {
  TestTensor tensor = OutputOf(type);
  tensor.lifetime = Lifetime::kOmitted;
  return tensor;
}
TestTensor OutputOf(OperandType type, Quantization quantization) {
  return {.type = type,
          .shape = IsScalar(type) ? Shape() : Shape::UnknownRank(),
          .quantization = std::move(quantization)};
}

std::vector<double> Numbers(const TestTensor& tensor) {
  using enum OperandType;
  switch (tensor.type) {
    case kFloat32:
    case kTensorFloat32: return NumbersOf<float>(tensor);
    case kTensorFloat64: return NumbersOf<double>(tensor);
    case kInt32:
    case kTensorInt32: return NumbersOf<int32_t>(tensor);
    case kUint32: return NumbersOf<uint32_t>(tensor);
    case kTensorInt64: return NumbersOf<int64_t>(tensor);
    case kTensorQuant16Symm: return NumbersOf<int16_t>(tensor);
    case kTensorQuant16Asymm: return NumbersOf<uint16_t>(tensor);
    case kTensorQuant8Symm:
    case kTensorQuant8SymmPerChannel:
    case kTensorQuant8AsymmSigned: return NumbersOf<int8_t>(tensor);
    case kFloat16:
    case kTensorFloat16: {
      std::vector<double> numbers;
      for (const Half value : tensor.value.as<Half>()) numbers.push_back(static_cast<float>(value));
      return numbers;
    }
    default: return NumbersOf<uint8_t>(tensor);
  }
}

Result<std::vector<TestTensor>> RunPrepared(const PreparedModel& model, const Graph& graph,
                                            const std::vector<TestTensor>& inputs) {
  const Subgraph& main = graph.main();
  std::vector<Argument> arguments;
  for (const TestTensor& input : inputs) {
    arguments.push_back({.data = const_cast<std::byte*>(input.value.data()),
                         .size_bytes = input.value.size(),
                         .shape = input.shape,
                         .omitted = input.lifetime == Lifetime::kOmitted});
  }
  std::vector<OutputShape> shapes;
  for (const uint32_t index : main.outputs) shapes.push_back({main.operands[index].shape});
  // Each attempt learns the shape of at least one more output.
  for (size_t attempt = 0;; ++attempt) {
    std::vector<Buffer> buffers;
    std::vector<Argument> outputs;
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Operand& operand = main.output(i);
      const uint64_t size = shapes[i].shape.known() ? SizeBytes(operand.type, shapes[i].shape) : 0;
      NND_ASSIGN(buffers.emplace_back(), Buffer::Allocate(size, nullptr, "an output"));
      std::fill_n(buffers.back().data(), size, std::byte{0xa5});
      outputs.push_back(
          {.data = buffers.back().data(), .size_bytes = size, .shape = operand.shape});
      shapes[i] = {operand.shape};
    }
    Outcome outcome{.output_shapes = shapes};
    Status status = model.Execute({.inputs = arguments, .outputs = outputs}, outcome);
    if (status.code() == Code::kOutputInsufficientSize && attempt < shapes.size()) continue;
    NND_TRY(std::move(status));
    std::vector<TestTensor> results;
    for (size_t i = 0; i < shapes.size(); ++i) {
      TestTensor& result = results.emplace_back(main.output(i));
      result.shape = shapes[i].shape;
      result.lifetime = Lifetime::kConstant;
      result.value = Bytes::Copy({buffers[i].data(), SizeBytes(result.type, result.shape)});
    }
    return results;
  }
}

Result<std::vector<TestTensor>> RunGraph(Device& device, const Graph& graph,
                                         const std::vector<TestTensor>& inputs,
                                         const PrepareOptions& options) {
  NND_TRY(ValidateGraph(graph).status());
  NND_ASSIGN(const auto model, device.Prepare(std::make_shared<const Graph>(graph), options));
  return RunPrepared(*model, graph, inputs);
}

Result<std::vector<TestTensor>> RunGraph(const Graph& graph,
                                         const std::vector<TestTensor>& inputs) {
  return RunGraph(*CreateReferenceDevice(), graph, inputs);
}

Graph SingleOperation(OpType type, const std::vector<TestTensor>& inputs,
                      const std::vector<TestTensor>& outputs) {
  GraphBuilder builder;
  std::vector<uint32_t> indices;
  for (const TestTensor& input : inputs) indices.push_back(builder.Add(input));
  for (const TestTensor& output : outputs) builder.MarkOutput(builder.Add(output));
  builder.AddOperation(type, indices, builder.subgraph().outputs);
  return builder.Build();
}

Result<std::vector<TestTensor>> RunOperation(OpType type, const std::vector<TestTensor>& inputs,
                                             std::vector<TestTensor> outputs) {
  if (outputs.empty()) outputs.push_back(OutputOf(inputs[0].type, inputs[0].quantization));
  return RunGraph(SingleOperation(type, inputs, outputs), {});
}

Status CompareValues(const TestTensor& actual, const Shape& shape,
                     const std::vector<double>& expected, double tolerance) {
  const std::vector<double> numbers = Numbers(actual);
  if (actual.shape != shape || numbers.size() != expected.size()) {
    return BadData("the shape is {}, expected {} with {} values", ToString(actual.shape),
                   ToString(shape), expected.size());
  }
  const bool floating = (kFloatTensors | OperandType::kFloat32).contains(actual.type);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double allowed = floating ? tolerance * (1 + std::abs(expected[i])) : tolerance;
    const bool close = std::isfinite(expected[i]) && std::abs(numbers[i] - expected[i]) <= allowed;
    if (!close && numbers[i] != expected[i] &&
        !(std::isnan(numbers[i]) && std::isnan(expected[i]))) {
      return BadData("element {} is {}, expected {}", i, numbers[i], expected[i]);
    }
  }
  return {};
}

Status CompareValues(const Result<std::vector<TestTensor>>& outputs, const Shape& shape,
                     const std::vector<double>& expected, double tolerance, size_t index) {
  if (!outputs.ok()) return outputs.status();
  return CompareValues(outputs->at(index), shape, expected, tolerance);
}

std::ostream& operator<<(std::ostream& out, const Status& status) {
  return out << Name(status.code()) << " " << status.message();
}
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << ToString(shape); }
std::ostream& operator<<(std::ostream& out, Code code) { return out << Name(code); }

}  // namespace nnd
