#include "sample_drivers/sim/sim_buffer.h"

#include <algorithm>

#include "core/base/errors.h"

namespace nnd {
namespace {

Result<SimBuffer::Contents> NewContents(uint64_t size_bytes) {
  NND_ASSIGN(Buffer buffer, Buffer::Allocate(size_bytes, nullptr, "device memory"));
  return std::make_shared<const Buffer>(std::move(buffer));
}

Argument Viewing(const Buffer& buffer, const Shape& shape) {
  return {.data = buffer.data(), .size_bytes = buffer.size(), .shape = shape};
}

SimBuffer* BufferOf(const Argument& argument) {
  return static_cast<SimBuffer*>(argument.device_buffer);
}

}  // namespace

Status SimBuffer::CopyFrom(std::span<const std::byte> bytes, const Shape& /*shape*/) {
  NND_ASSIGN(Contents contents, NewContents(bytes.size()));
  std::copy(bytes.begin(), bytes.end(), contents->data());
  Set(std::move(contents));
  return {};
}

Status SimBuffer::CopyTo(std::span<std::byte> bytes) {
  NND_ASSIGN(const Contents contents, Get(bytes.size()));
  std::copy_n(contents->data(), bytes.size(), bytes.data());
  return {};
}

Result<SimBuffer::Contents> SimBuffer::Get(uint64_t size_bytes) const {
  const std::scoped_lock lock(mutex_);
  if (!contents_) return OpFailed("the device memory has not been written");
  if (contents_->size() != size_bytes) {
    return BadData("the device memory holds {} bytes, not {}", contents_->size(), size_bytes);
  }
  return contents_;
}

void SimBuffer::Set(Contents contents) {
  const std::scoped_lock lock(mutex_);
  contents_ = std::move(contents);
}

Status ExecuteWithSimBuffers(const PreparedModel& model, const Subgraph& graph, Request request,
                             Outcome& outcome) {
  const std::span<const Argument> bound = request.outputs;
  if (std::ranges::none_of(request.inputs, BufferOf) && std::ranges::none_of(bound, BufferOf)) {
    return model.Execute(request, outcome);
  }
  std::vector<Argument> inputs(request.inputs.begin(), request.inputs.end());
  std::vector<SimBuffer::Contents> read(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (BufferOf(inputs[i]) == nullptr) continue;
    NND_ASSIGN(read[i], BufferOf(inputs[i])->Get(SizeBytes(graph.input(i).type, inputs[i].shape)));
    inputs[i] = Viewing(*read[i], inputs[i].shape);
  }
  std::vector<Argument> outputs(bound.begin(), bound.end());
  std::vector<SimBuffer::Contents> written(outputs.size());
  request.inputs = inputs;
  request.outputs = outputs;

  const auto run = [&]() -> Status {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (BufferOf(bound[i]) == nullptr) continue;
      const Shape& shape = outcome.output_shapes[i].shape;
      NND_ASSIGN(written[i],
                 NewContents(shape.known() ? SizeBytes(graph.output(i).type, shape) : 0));
      outputs[i] = Viewing(*written[i], shape);
      outcome.output_shapes[i].sufficient = true;
    }
    return model.Execute(request, outcome);
  };
  // An output of unknown shape starts empty, so the first run only finds its size.
  Status status = run();
  if (status.code() == Code::kOutputInsufficientSize) status = run();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (written[i]) BufferOf(bound[i])->Set(status.ok() ? written[i] : nullptr);
  }
  return status;
}

}  // namespace nnd
