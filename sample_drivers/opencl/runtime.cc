#include "runtime.h"

#include <algorithm>
#include <array>
#include <functional>

namespace nnd::opencl {
namespace {

constexpr const char* kSource =
#include "kernels.cl.inc"
    ;

std::string DeviceText(cl_device_id device, cl_device_info what) {
  std::array<char, 512> text{};
  clGetDeviceInfo(device, what, text.size() - 1, text.data(), nullptr);
  return text.data();
}

cl_device_type TypeOf(cl_device_id device) {
  cl_device_type type = 0;
  clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  return type;
}

std::vector<cl_device_id> AllDevices() {
  constexpr cl_uint kMost = 32;
  std::array<cl_platform_id, kMost> platforms{};
  cl_uint platform_count = 0;
  if (clGetPlatformIDs(kMost, platforms.data(), &platform_count) != CL_SUCCESS) return {};
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : std::span(platforms).first(std::min(platform_count, kMost))) {
    std::array<cl_device_id, kMost> found{};
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMost, found.data(), &count) != CL_SUCCESS) {
      continue;
    }
    devices.insert(devices.end(), found.begin(), found.begin() + std::min(count, kMost));
  }
  std::ranges::stable_partition(
      devices, [](cl_device_id device) { return (TypeOf(device) & CL_DEVICE_TYPE_CPU) == 0; });
  return devices;
}

}  // namespace

Status Check(cl_int error, const char* call) {
  if (error == CL_SUCCESS) return {};
  const bool exhausted = error == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                         error == CL_OUT_OF_RESOURCES || error == CL_OUT_OF_HOST_MEMORY ||
                         error == CL_INVALID_BUFFER_SIZE;
  return {exhausted ? Code::kResourceExhaustedTransient : Code::kOpFailed,
          std::string(call) + " failed with OpenCL error " + std::to_string(error)};
}

Status Await(const OwnedEvent& event) {
  cl_event handle = event.get();
  const cl_int waited = clWaitForEvents(1, &handle);
  cl_int state = 0;
  NND_TRY(Check(
      clGetEventInfo(handle, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr),
      "clGetEventInfo"));
  // A negative state is the command's own error, which says more than that of the wait.
  return state < 0 ? Check(state, "a command on the device") : Check(waited, "clWaitForEvents");
}

Result<std::shared_ptr<Runtime>> Runtime::Open(uint32_t index) {
  const std::vector<cl_device_id> devices = AllDevices();
  if (index >= devices.size()) {
    return Status(Code::kUnavailableDevice, "there is no OpenCL device " + std::to_string(index) +
                                                ": " + std::to_string(devices.size()) +
                                                " found (PoCL needs a writable POCL_CACHE_DIR)");
  }
  auto runtime = std::make_shared<Runtime>();
  runtime->device_ = devices[index];
  runtime->type_ = TypeOf(devices[index]);
  NND_TRY(Check(clGetDeviceInfo(devices[index], CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong),
                                &runtime->max_allocation_bytes_, nullptr),
                "clGetDeviceInfo"));
  cl_int error = 0;
  runtime->context_.reset(clCreateContext(nullptr, 1, &devices[index], nullptr, nullptr, &error));
  NND_TRY(Check(error, "clCreateContext"));
  runtime->queue_.reset(clCreateCommandQueue(runtime->context_.get(), devices[index],
                                             CL_QUEUE_PROFILING_ENABLE, &error));
  NND_TRY(Check(error, "clCreateCommandQueue"));
  return runtime;
}

std::string Runtime::Version() const {
  return std::to_string(std::hash<std::string_view>()(kSource)) + " on " +
         DeviceText(device_, CL_DEVICE_NAME).substr(0, 120) + " " +
         DeviceText(device_, CL_DRIVER_VERSION).substr(0, 60);
}

Result<OwnedMemory> Runtime::CreateMemory(size_t size_bytes, const void* contents) const {
  cl_int error = 0;
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (contents != nullptr ? CL_MEM_COPY_HOST_PTR : 0);
  OwnedMemory memory(
      clCreateBuffer(context_.get(), flags, size_bytes, const_cast<void*>(contents), &error));
  NND_TRY(Check(error, "clCreateBuffer"));
  return memory;
}

Status Runtime::Build(std::span<const unsigned char> binary) {
  const std::scoped_lock lock(mutex_);
  if (program_) return {};
  cl_int error = 0;
  const char* source = kSource;
  const unsigned char* bytes = binary.data();
  const size_t size = binary.size();
  Owned<cl_program, clReleaseProgram> program(
      binary.empty()
          ? clCreateProgramWithSource(context_.get(), 1, &source, nullptr, &error)
          : clCreateProgramWithBinary(context_.get(), 1, &device_, &size, &bytes, nullptr, &error));
  NND_TRY(Check(error, "clCreateProgram"));
  const std::string options = "-DGROUP_SIZE=" + std::to_string(kGroupSize);
  error = clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
  if (error != CL_SUCCESS) {
    std::array<char, 8192> log{};
    clGetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(),
                          nullptr);
    return {Code::kOpFailed, "building the kernels failed with OpenCL error " +
                                 std::to_string(error) + ": " + log.data()};
  }
  program_ = std::move(program);
  binary_.assign(binary.begin(), binary.end());
  return {};
}

Result<std::span<const unsigned char>> Runtime::Binary() {
  const std::scoped_lock lock(mutex_);
  if (binary_.empty()) {
    size_t size = 0;
    NND_TRY(Check(
        clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
        "clGetProgramInfo"));
    std::vector<unsigned char> binary(size);
    unsigned char* bytes = binary.data();
    NND_TRY(Check(clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof bytes,
                                   static_cast<void*>(&bytes), nullptr),
                  "clGetProgramInfo"));
    binary_ = std::move(binary);
  }
  return std::span<const unsigned char>(binary_);
}

Result<OwnedKernel> Runtime::CreateKernel(const char* name) const {
  cl_int error = 0;
  OwnedKernel kernel(clCreateKernel(program_.get(), name, &error));
  NND_TRY(Check(error, "clCreateKernel"));
  return kernel;
}

}  // namespace nnd::opencl
