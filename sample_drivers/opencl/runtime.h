// The OpenCL device, its queue and the program of kernels.cl.
#pragma once

#include <CL/cl.h>
#include <nnd/status.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace nnd::opencl {

template <typename Handle, cl_int (*kRelease)(Handle)>
struct Releaser {
  void operator()(Handle handle) const { kRelease(handle); }
};
template <typename Handle, cl_int (*kRelease)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Handle, kRelease>>;

using OwnedMemory = Owned<cl_mem, clReleaseMemObject>;
using OwnedKernel = Owned<cl_kernel, clReleaseKernel>;
using OwnedEvent = Owned<cl_event, clReleaseEvent>;

inline constexpr size_t kGroupSize = 64;

/// The result of the OpenCL function `call`, as a Status.
Status Check(cl_int error, const char* call);

/// Waits for a command, and fails if it did. clFinish succeeds whatever became of the commands.
Status Await(const OwnedEvent& event);

/// Thread-safe.
class Runtime {
 public:
  /// Opens device number `index`, counting GPUs and accelerators before the rest.
  static Result<std::shared_ptr<Runtime>> Open(uint32_t index);

  /// Changes with the device, its OpenCL driver and the kernels.
  std::string Version() const;
  cl_device_type type() const { return type_; }
  /// The most that one allocation can hold.
  uint64_t max_allocation_bytes() const { return max_allocation_bytes_; }
  /// In order, with profiling on.
  cl_command_queue queue() const { return queue_.get(); }

  /// Holds a copy of `contents`, if that is not null.
  Result<OwnedMemory> CreateMemory(size_t size_bytes, const void* contents = nullptr) const;

  /// Builds the program, unless that is done: from `binary` if there is one, else from source.
  Status Build(std::span<const unsigned char> binary = {});
  /// What Build can take in another process. Requires: Build has succeeded, as does CreateKernel.
  Result<std::span<const unsigned char>> Binary();
  Result<OwnedKernel> CreateKernel(const char* name) const;

 private:
  cl_device_id device_ = nullptr;
  cl_device_type type_ = 0;
  cl_ulong max_allocation_bytes_ = 0;
  Owned<cl_context, clReleaseContext> context_;
  Owned<cl_command_queue, clReleaseCommandQueue> queue_;
  std::mutex mutex_;  // Guards setting these two, which happens once.
  Owned<cl_program, clReleaseProgram> program_;
  std::vector<unsigned char> binary_;
};

}  // namespace nnd::opencl
