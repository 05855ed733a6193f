#include "client_lib/delegate/kernel.h"

#include <algorithm>

#include "client_lib/array/array.h"
#include "client_lib/importers/tflite/lowering.h"
#include "client_lib/runner/imported_model.h"
#include "core/base/errors.h"

namespace nnd::delegate {
namespace {

/// The file's shapes, and the application's. After those, the dimensions that vary are left open,
/// so that a resize costs no compilation.
constexpr int kExactCompilations = 2;

Shape Widened(Shape seen, const Shape& shape) {
  if (seen.rank() != shape.rank()) return shape;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (seen[axis] != shape[axis]) seen[axis] = kUnknownDim;
  }
  return seen;
}

bool HasShape(const litert::Tensor& tensor, const Shape& shape) {
  return std::ranges::equal(Elements(tensor.dims), shape.dims());
}

Status Resize(litert::Context& context, litert::Tensor& tensor, const Shape& shape) {
  auto dims = MakeIntArray(Indices(shape.begin(), shape.end()));
  if (context.resize_tensor(&context, &tensor, dims.release()) == litert::Status::kOk) return {};
  return OpFailed("LiteRT could not resize a tensor to {}", ToString(shape));
}

/// LiteRT gives even an empty tensor some memory, and then its Python API refuses to read it.
void ReleaseIfEmpty(litert::Tensor& tensor) {
  if (tensor.size_bytes == 0) std::free(std::exchange(tensor.data, nullptr));
}

/// As LiteRT's own kernels do it.
void MakeDynamic(litert::Tensor& tensor) {
  using enum litert::AllocationType;
  if (tensor.allocation_type == kDynamic) return;
  if (tensor.allocation_type == kPersistentRo) std::free(tensor.data);
  tensor.data = nullptr;
  tensor.allocation_type = kDynamic;
}

}  // namespace

Status Kernel::Prepare(litert::Context& context) {
  if (partition_.outputs.empty()) return {};
  std::vector<Shape> shapes;
  for (const int32_t index : partition_.inputs) {
    NND_ASSIGN(shapes.emplace_back(), ShapeOf(context.tensors[index].dims));
  }
  if (!runner_ || shapes != input_shapes_) NND_TRY(Reshape(std::move(shapes)));

  for (size_t i = 0; i < partition_.outputs.size(); ++i) {
    litert::Tensor& tensor = context.tensors[partition_.outputs[i]];
    if (tensor.is_variable) continue;
    // Later nodes would take a persistent tensor for a constant.
    if (!output_shapes_[i].known() ||
        tensor.allocation_type == litert::AllocationType::kPersistentRo) {
      MakeDynamic(tensor);
    }
    if (output_shapes_[i].known()) NND_TRY(Resize(context, tensor, output_shapes_[i]));
  }
  return {};
}

Status Kernel::Invoke(litert::Context& context) {
  if (partition_.outputs.empty()) return {};
  // A loop may resize its body's inputs without preparing it again.
  for (size_t i = 0; i < partition_.inputs.size(); ++i) {
    const litert::Tensor& tensor = context.tensors[partition_.inputs[i]];
    if (!HasShape(tensor, input_shapes_[i])) NND_TRY(Prepare(context));
  }
  const std::span<const Port> ports = runner_->model().inputs();
  for (size_t i = 0; i < partition_.inputs.size(); ++i) {
    const litert::Tensor& tensor = context.tensors[partition_.inputs[i]];
    const size_t size_bytes = tensor.data != nullptr ? tensor.size_bytes : 0;
    NND_TRY(runner_->SetInput(
        i, ArrayView{ports[i].type, input_shapes_[i], {tensor.data, size_bytes}}));
  }
  NND_TRY(runner_->Run());

  for (size_t i = 0; i < partition_.outputs.size(); ++i) {
    litert::Tensor& tensor = context.tensors[partition_.outputs[i]];
    const ArrayView& result = runner_->outputs()[i];
    if (tensor.allocation_type == litert::AllocationType::kDynamic) {
      NND_TRY(Resize(context, tensor, result.shape));
      ReleaseIfEmpty(tensor);
    }
    const size_t room_bytes = tensor.data != nullptr ? tensor.size_bytes : 0;
    if (room_bytes != result.bytes.size()) {
      return OpFailed("tensor {} has {} bytes, but its value is {}", partition_.outputs[i],
                      room_bytes, Describe(result.type, result.shape));
    }
    std::copy(result.bytes.begin(), result.bytes.end(), tensor.data);
  }
  return {};
}

Result<ImportedModel> Kernel::Lower(const std::vector<Shape>& input_shapes) {
  tflite::SubgraphDef& main = partition_.model.subgraphs.front();
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    main.tensors[main.inputs[i]].signature = input_shapes[i];
  }
  return tflite::LowerModel(partition_.model);
}

Status Kernel::Reshape(std::vector<Shape> input_shapes) {
  NND_ASSIGN(ImportedModel exact, Lower(input_shapes));
  std::vector<Shape> output_shapes;
  for (size_t i = 0; i < partition_.outputs.size(); ++i) {
    output_shapes.push_back(exact.graph.main().output(i).shape);
  }
  if (!runner_) seen_shapes_ = input_shapes;
  std::ranges::transform(seen_shapes_, input_shapes, seen_shapes_.begin(), Widened);
  // Not every operator or device can do without fixed shapes.
  if (!Serves(input_shapes) && (compilations_ < kExactCompilations || !CompileOpen().ok())) {
    NND_TRY(Compile(std::move(exact)));
  }
  input_shapes_ = std::move(input_shapes);
  output_shapes_ = std::move(output_shapes);
  return {};
}

bool Kernel::Serves(const std::vector<Shape>& input_shapes) const {
  return runner_ && std::ranges::equal(input_shapes, runner_->model().inputs(),
                                       &Shape::CompatibleWith, {}, &Port::shape);
}

Status Kernel::Compile(ImportedModel imported) {
  NND_ASSIGN(const LoadedModel model, CompileImported(std::move(imported), options_));
  runner_.emplace(model);
  ++compilations_;
  return {};
}

Status Kernel::CompileOpen() {
  NND_ASSIGN(ImportedModel open, Lower(seen_shapes_));
  return Compile(std::move(open));
}

}  // namespace nnd::delegate
