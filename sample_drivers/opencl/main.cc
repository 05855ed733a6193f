#include <nnd/driver.h>

#include "opencl_device.h"

int main(int argc, char** argv) {
  uint32_t index = 0;
  return nnd::DriverMain(
      argc, argv, [&] { return nnd::opencl::CreateDevice(index); },
      {{"--opencl-device", "Which OpenCL device to use; GPUs and accelerators come first",
        &index}});
}
