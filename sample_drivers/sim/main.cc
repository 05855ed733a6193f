#include "nnd/driver.h"
#include "sample_drivers/sim/sim_device.h"

int main(int argc, char** argv) {
  nnd::SimOptions sim;
  return nnd::DriverMain(
      argc, argv, [&] { return nnd::CreateSimDevice(sim); },
      {
          {"--ops", "The operations to support, such as ADD,MUL; the default is all", &sim.ops},
          {"--feature-level", "NNAPI's 1 to 8, or nnd's own 9 and 10", &sim.feature_level},
          {"--exec-time", "Declared execution time, relative to the CPU", &sim.exec_time},
          {"--power", "Declared power, relative to the CPU", &sim.power},
          {"--float32-error", "Declared relative error of a float32 operation", &sim.float32_error},
          {"--quantized-error-steps", "Declared error of a quantized result",
           &sim.quantized_error_steps},
          {"--call-us", "Delay of each execution", &sim.call_us},
          {"--compile-ms", "Delay of each compilation that is not cached", &sim.compile_ms},
          {"--driver-version", "The version to report", &sim.version},
          {"--exclusive", "Run one execution at a time", &sim.exclusive},
          {"--takes-fences", "Wait for fences in the driver", &sim.takes_fences},
          {"--takes-open-shapes", "Prepare one model for all shapes of its inputs",
           &sim.takes_open_shapes},
          {"--tuned-threads", "Run nnd-cpu's kernels on this many threads, not the reference ones",
           &sim.tuned_threads},
          {"--fail",
           "supported, prepare, execute, crash, hang, wrong-answer, high-channels, high-scales, "
           "round-down or float16",
           &sim.fail},
          {"--fail-after", "Good executions before the fault begins", &sim.fail_after},
      });
}
