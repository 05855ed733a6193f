#include "binding.h"

#include <algorithm>

#include "nnd/onnx_writer.h"

namespace nnd::ort {
namespace {

bool IsBoolean(OperandType type) {
  return type == OperandType::kBool || type == OperandType::kTensorBool8;
}

bool MaySteerKernels(OperandType type) {
  return IsBoolean(type) || IsScalar(type) || type == OperandType::kTensorInt32 ||
         type == OperandType::kTensorInt64;
}

}  // namespace

Binding::~Binding() {
  std::ranges::for_each(inputs_, runtime_.api().ReleaseValue);
  std::ranges::for_each(outputs_, runtime_.api().ReleaseValue);
}

Status Binding::Bind(const PortNames& names, const OrtMemoryInfo* memory) {
  for (size_t index = 0; index < names.inputs.size(); ++index) {
    if (names.inputs[index].empty()) continue;
    const Argument& input = request_.inputs[index];
    if (input.omitted)
      return {Code::kBadData, "input " + std::to_string(index) + " is omitted, but is read"};
    const OperandType type = main_.input(index).type;
    std::byte* data = input.data;
    if (MaySteerKernels(type)) {
      std::vector<std::byte>& copy =
          copies_.emplace_back(data, data + SizeBytes(type, input.shape));
      if (IsBoolean(type)) {
        for (std::byte& value : copy) value = std::min(value, std::byte{1});
      }
      data = copy.data();
    }
    input_names_.push_back(names.inputs[index].c_str());
    NND_TRY(Wrap(memory, type, input.shape, data, inputs_.emplace_back()));
  }
  for (size_t index = 0; index < names.outputs.size(); ++index) {
    const Argument& output = request_.outputs[index];
    const OperandType type = main_.output(index).type;
    output_names_.push_back(names.outputs[index].c_str());
    outputs_.push_back(nullptr);
    in_place_.push_back(!output.omitted && !MaySteerKernels(type) && output.shape.known() &&
                        SizeBytes(type, output.shape) <= output.size_bytes);
    if (in_place_.back()) NND_TRY(Wrap(memory, type, output.shape, output.data, outputs_.back()));
  }
  return {};
}

Status Binding::Run(OrtSession* session, const OrtRunOptions* options) {
  return runtime_.Check(runtime_.api().Run(session, options, input_names_.data(), inputs_.data(),
                                           inputs_.size(), output_names_.data(), outputs_.size(),
                                           outputs_.data()));
}

Status Binding::Deliver(Outcome& outcome) const {
  Status status;
  for (size_t index = 0; index < outputs_.size(); ++index) {
    if (in_place_[index]) continue;
    const Argument& output = request_.outputs[index];
    const std::string subject = "output " + std::to_string(index);
    NND_ASSIGN(const Shape shape, ShapeOf(outputs_[index]));
    if (!shape.CompatibleWith(output.shape)) {
      return {Code::kOpFailed,
              subject + " has shape " + ToString(shape) + ", expected " + ToString(output.shape)};
    }
    const uint64_t size_bytes = SizeBytes(main_.output(index).type, shape);
    const bool fits = output.omitted || size_bytes <= output.size_bytes;
    outcome.output_shapes[index] = {shape, fits};
    if (!fits) {
      status = {Code::kOutputInsufficientSize,
                subject + " needs " + std::to_string(size_bytes) + " bytes"};
    } else if (!output.omitted) {
      void* data = nullptr;
      NND_TRY(runtime_.Check(runtime_.api().GetTensorMutableData(outputs_[index], &data)));
      std::copy_n(static_cast<const std::byte*>(data), size_bytes, output.data);
    }
  }
  return status;
}

Status Binding::Wrap(const OrtMemoryInfo* memory, OperandType type, const Shape& shape, void* data,
                     OrtValue*& value) const {
  return runtime_.Check(runtime_.api().CreateTensorWithDataAsOrtValue(
      memory, data, SizeBytes(type, shape), shape.begin(), shape.rank(),
      static_cast<ONNXTensorElementDataType>(OnnxElementType(type)), &value));
}

Result<Shape> Binding::ShapeOf(const OrtValue* value) const {
  const OrtApi& api = runtime_.api();
  OrtTensorTypeAndShapeInfo* info = nullptr;
  NND_TRY(runtime_.Check(api.GetTensorTypeAndShape(value, &info)));
  const Owned<OrtTensorTypeAndShapeInfo> owned(info, api.ReleaseTensorTypeAndShapeInfo);
  size_t rank = 0;
  NND_TRY(runtime_.Check(api.GetDimensionsCount(info, &rank)));
  std::vector<int64_t> dims(rank);
  NND_TRY(runtime_.Check(api.GetDimensions(info, dims.data(), rank)));
  return Shape::Checked(dims);
}

}  // namespace nnd::ort
