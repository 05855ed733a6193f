// What one execution is given, and what it reports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "nnd/deadline.h"
#include "nnd/graph.h"

namespace nnd {

class DeviceBuffer;

inline constexpr uint64_t kDefaultLoopTimeoutNs = 2'000'000'000;
inline constexpr uint64_t kMaxLoopTimeoutNs = 15'000'000'000;
/// Leaves a loop on the CPU to the deadline, and to cancellation. A driver is given the maximum.
inline constexpr uint64_t kNoLoopTimeout = UINT64_MAX;
inline constexpr uint64_t kUnknownDuration = UINT64_MAX;

/// A vendor's hint for a compilation or an execution.
struct Attribute {
  std::string extension;
  uint16_t code = 0;
  std::string value;  ///< Opaque bytes.
};

/// One bound input or output.
struct Argument {
  /// Aligned for the element type, and followed by 64 readable bytes. The client can write to it at
  /// any moment: copy whatever decides an address or a size, check the copy, then use the copy.
  /// Null if the argument is omitted or lives in `device_buffer`.
  std::byte* data = nullptr;
  /// An input holds at least its tensor. An output may be too short if its shape is not known.
  uint64_t size_bytes = 0;
  /// Fully known for an input that is not omitted. For an output, what is known beforehand.
  Shape shape;
  /// An omitted output is not wanted; its shape is still reported.
  bool omitted = false;
  /// Memory that the executing device allocated, in place of `data`.
  DeviceBuffer* device_buffer = nullptr;
  /// The shared pool that holds `data`, if it may be passed to another process uncopied.
  const Pool* pool = nullptr;

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// The caller's hold on a running execution. Called on the thread that called Execute.
class ExecutionControl {
 public:
  virtual ~ExecutionControl() = default;
  /// Fails once the execution is no longer wanted. May block while more urgent work runs.
  virtual Status Checkpoint() = 0;
  /// How many CPU cores, beyond the calling thread's, no other execution is using right now.
  virtual int spare_cores() const { return INT32_MAX; }
  /// How long the execution has waited so far, while other work ran.
  virtual uint64_t queued_ns() const { return 0; }
};

/// Receives measured times, for profiles and traces. Called on the thread that called Execute.
class ExecutionObserver {
 public:
  virtual ~ExecutionObserver() = default;
  /// A kernel ran, for the operation at `index` of the main subgraph and any fused into it.
  virtual void OnOperation(uint32_t index, std::string_view kernel, uint64_t start_ns,
                           uint64_t end_ns) = 0;
};

/// Everything here is borrowed until Execute returns.
struct Request {
  std::span<const Argument> inputs;
  std::span<const Argument> outputs;
  Deadline deadline;
  /// Limits the time that each WHILE runs, which leaves out time spent queued.
  uint64_t loop_timeout_ns = kDefaultLoopTimeoutNs;
  bool measure_timing = false;
  std::span<const Attribute> attributes;
  /// Descriptors that become readable once the inputs are ready. Always empty for a device that
  /// does not declare DeviceInfo::takes_fences.
  std::span<const int> wait_fences;
  /// Limits the time from when the last fence opens; 0 is no limit.
  uint64_t timeout_after_fences_ns = 0;
  ExecutionControl* control = nullptr;
  ExecutionObserver* observer = nullptr;

  /// Long work calls this between kernels, and stops with the error if there is one: a missed
  /// deadline, or cancellation.
  Status Checkpoint() const;
};

/// Nanoseconds; hardware <= driver, and fenced <= unfenced. Fenced figures count from when the
/// fences opened.
struct Timing {
  uint64_t hardware_ns = kUnknownDuration;
  uint64_t driver_ns = kUnknownDuration;
  uint64_t fenced_hardware_ns = kUnknownDuration;
  uint64_t fenced_driver_ns = kUnknownDuration;
};

struct OutputShape {
  Shape shape;
  bool sufficient = true;  ///< Whether the tensor fitted its argument.
};

struct Outcome {
  /// One per output, each starting as its argument's shape. A device fills in what is unknown,
  /// on success and with kOutputInsufficientSize.
  std::span<OutputShape> output_shapes;
  /// A device fills in what it can measure, if Request::measure_timing is set.
  Timing timing;
  /// Set with an error when another process may yet write to the outputs that have a `pool`.
  bool outputs_abandoned = false;
  /// Set by the daemon: how long the execution waited for its device.
  uint64_t queued_ns = 0;
};

}  // namespace nnd
