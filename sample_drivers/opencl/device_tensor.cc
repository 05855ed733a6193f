#include "device_tensor.h"

namespace nnd::opencl {

Status DeviceTensor::CopyFrom(std::span<const std::byte> bytes, const Shape& /*shape*/) {
  NND_ASSIGN(cl_mem memory, ForWriting(bytes.size()));
  cl_event event = nullptr;
  NND_TRY(Check(clEnqueueWriteBuffer(runtime_->queue(), memory, CL_TRUE, 0, bytes.size(),
                                     bytes.data(), 0, nullptr, &event),
                "clEnqueueWriteBuffer"));
  NND_TRY(Await(OwnedEvent(event)));
  MarkWritten();
  return {};
}

Status DeviceTensor::CopyTo(std::span<std::byte> bytes) {
  NND_ASSIGN(cl_mem memory, ForReading(bytes.size()));
  cl_event event = nullptr;
  NND_TRY(Check(clEnqueueReadBuffer(runtime_->queue(), memory, CL_TRUE, 0, bytes.size(),
                                    bytes.data(), 0, nullptr, &event),
                "clEnqueueReadBuffer"));
  return Await(OwnedEvent(event));
}

Result<cl_mem> DeviceTensor::ForReading(size_t size_bytes) const {
  if (!written_) return Status(Code::kOpFailed, "the device memory has not been written");
  return ForWriting(size_bytes);
}

Result<cl_mem> DeviceTensor::ForWriting(size_t size_bytes) const {
  if (size_bytes != size_bytes_) {
    return Status(Code::kBadData, "the device memory holds " + std::to_string(size_bytes_) +
                                      " bytes, not " + std::to_string(size_bytes));
  }
  return memory_.get();
}

}  // namespace nnd::opencl
