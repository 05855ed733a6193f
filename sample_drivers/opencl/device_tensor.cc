#include "sample_drivers/opencl/device_tensor.h"

#include "core/base/errors.h"

namespace nnd::opencl {

Status DeviceTensor::CopyFrom(std::span<const std::byte> bytes, const Shape& /*shape*/) {
  NND_ASSIGN(cl_mem memory, ForWriting(bytes.size()));
  NND_TRY(Check(clEnqueueWriteBuffer(runtime_->queue(), memory, CL_TRUE, 0, bytes.size(),
                                     bytes.data(), 0, nullptr, nullptr),
                "clEnqueueWriteBuffer"));
  MarkWritten();
  return {};
}

Status DeviceTensor::CopyTo(std::span<std::byte> bytes) {
  NND_ASSIGN(cl_mem memory, ForReading(bytes.size()));
  return Check(clEnqueueReadBuffer(runtime_->queue(), memory, CL_TRUE, 0, bytes.size(),
                                   bytes.data(), 0, nullptr, nullptr),
               "clEnqueueReadBuffer");
}

Result<cl_mem> DeviceTensor::ForReading(size_t size_bytes) const {
  if (!written_) return OpFailed("the device memory has not been written");
  return ForWriting(size_bytes);
}

Result<cl_mem> DeviceTensor::ForWriting(size_t size_bytes) const {
  if (size_bytes != size_bytes_) {
    return BadData("the device memory holds {} bytes, not {}", size_bytes_, size_bytes);
  }
  return memory_.get();
}

}  // namespace nnd::opencl
