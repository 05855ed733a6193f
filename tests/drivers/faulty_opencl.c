/* Preloaded into the OpenCL driver, this makes its device a poor one. It allocates at most 4096
 * bytes at once, and while the file that NND_TEST_FAULT names exists, every command ends in an
 * error. */
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-*) */
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value,
                       size_t* written) {
  __typeof__(clGetDeviceInfo)* const real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
  const cl_int error = real(device, what, size, value, written);
  if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && value != NULL) *(cl_ulong*)value = 4096;
  return error;
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t size, void* value,
                      size_t* written) {
  __typeof__(clGetEventInfo)* const real = dlsym(RTLD_NEXT, "clGetEventInfo");
  const cl_int error = real(event, what, size, value, written);
  const char* const path = getenv("NND_TEST_FAULT");
  if (what == CL_EVENT_COMMAND_EXECUTION_STATUS && value != NULL && path != NULL &&
      access(path, F_OK) == 0) {
    *(cl_int*)value = CL_OUT_OF_RESOURCES;
  }
  return error;
}
/* NOLINTEND(readability-identifier-naming,readability-inconsistent-*) */
