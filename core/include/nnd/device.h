// The interface of everything that runs models: the CPU devices, the daemon's proxy for a driver,
// and a vendor's own class.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nnd/graph.h"
#include "nnd/request.h"
#include "nnd/status.h"

namespace nnd {

class MemoryAccount;

/// These three have NNAPI's values.
enum class DeviceType : int32_t { kUnknown = 0, kOther = 1, kCpu = 2, kGpu = 3, kAccelerator = 4 };
enum class Preference : int32_t { kLowPower = 0, kFastSingleAnswer = 1, kSustainedSpeed = 2 };
enum class Priority : int32_t { kLow = 90, kMedium = 100, kHigh = 110 };

/// Relative to the CPU's 1.0; lower is better.
struct Performance {
  float exec_time = 1;
  float power = 1;
};

struct TypePerformance {
  OperandType type{};
  Performance performance;
};

struct Capabilities {
  Performance other_types;  ///< For every type that `by_type` leaves out.
  std::vector<TypePerformance> by_type;
  Performance relaxed_scalar;
  Performance relaxed_tensor;
  Performance if_operation;
  Performance while_operation;

  /// The same figures for everything.
  static Capabilities Uniform(Performance performance);
  Performance For(OperandType type, bool relaxed) const;
};

struct ExtensionOperandType {
  uint16_t code = 0;
  bool is_tensor = false;
  uint32_t element_bytes = 0;

  bool operator==(const ExtensionOperandType&) const = default;
};

struct Extension {
  std::string name;  ///< A reversed domain name, such as "com.example.blob".
  std::vector<ExtensionOperandType> operand_types;

  bool operator==(const Extension&) const = default;
};

struct DeviceInfo {
  std::string name;
  /// Cached compilations and calibrations are dropped when this changes.
  std::string version;
  DeviceType type = DeviceType::kAccelerator;
  /// The device is shown only operations of this level or lower.
  FeatureLevel feature_level = FeatureLevel::k8;
  bool updatable = false;
  Capabilities capabilities;
  std::vector<Extension> extensions;
  /// How many files of each kind a cached compilation takes, at most 32; none turns caching off.
  uint32_t model_cache_files = 0;
  uint32_t data_cache_files = 0;
  /// How many executions the daemon lets run at once; the rest queue there, by priority.
  uint32_t max_concurrency = 1;
  /// Whether Execute waits for Request::wait_fences itself. Otherwise they have opened by then.
  bool takes_fences = false;
  /// Preferred for the address and the length of an argument. Powers of two.
  uint32_t alignment_bytes = 64;
  uint32_t padding_bytes = 64;
  /// Whether one prepared model serves every shape of its inputs. The device is then asked about,
  /// and given, graphs with unknown dimensions, instead of one graph for each set of shapes.
  bool takes_open_shapes = false;
  /// Whether the device reaches dma-bufs by their descriptors; see nnd/driver_memory.h. The SDK
  /// then leaves DMA_BUF_IOCTL_SYNC to the driver, which needs it only to touch such an argument's
  /// `data`.
  bool imports_dma_bufs = false;
  /// For a device that computes float32 more coarsely than float32 does: the relative error of one
  /// operation, up to 0.05. For float16 that is 0.005. `nnctl conform` holds the device to it.
  float float32_error = 0;
  /// The same for a device that does not round quantized results to the nearest value: by how many
  /// steps one may be off, up to 8.
  uint32_t quantized_error_steps = 0;
};

/// What the devices like best for the address and the length of an argument. Powers of two.
struct MemoryPreference {
  uint32_t alignment_bytes = 64;
  uint32_t padding_bytes = 64;
};

/// A device's answer about one operation.
struct Support {
  bool supported = false;
  std::string reason;  ///< Why not, for `nnctl explain`. Optional.
};

using CacheToken = std::array<uint8_t, 32>;

/// Open, seekable files, as many as DeviceInfo asks for, or none. Borrowed for the call. Their
/// contents may be damaged or forged.
struct CacheFiles {
  CacheToken token{};
  std::vector<int> model;
  std::vector<int> data;

  bool empty() const { return model.empty() && data.empty(); }
};

struct PrepareOptions {
  Preference preference = Preference::kFastSingleAnswer;
  Priority priority = Priority::kMedium;
  Deadline deadline;
  std::vector<Attribute> attributes;
  CacheFiles cache;
  /// A cap on the CPU threads of one execution; 0 leaves it to the device.
  uint32_t threads = 0;
  /// The user that the work is for.
  uint32_t uid = 0;
  /// Where the daemon's own devices charge their memory. May be null.
  std::shared_ptr<MemoryAccount> account;
  /// For a long preparation to call now and then, as an execution does. Borrowed; may be null.
  ExecutionControl* control = nullptr;
};

/// A compiled graph. Immutable; it may outlive the call that made it, but not its Device.
class PreparedModel {
 public:
  virtual ~PreparedModel() = default;

  /// Runs one inference, blocking until it ends.
  ///
  /// Requires: `request` was validated against the graph, as it is for every driver.
  /// Ownership: arguments are never touched after return.
  /// Threads: calls may be concurrent, up to DeviceInfo::max_concurrency.
  /// Errors: outputs are then unspecified and the model stays usable, except after kDeadObject.
  ///   kOutputInsufficientSize comes with the shapes that are needed.
  virtual Status Execute(const Request& request, Outcome& outcome) const = 0;
};

/// A tensor in a device's own memory.
class DeviceBuffer {
 public:
  virtual ~DeviceBuffer() = default;
  /// `bytes` holds exactly a tensor of `shape`, which becomes the buffer's shape.
  virtual Status CopyFrom(std::span<const std::byte> bytes, const Shape& shape) = 0;
  /// Fails unless `bytes` is exactly as long as the tensor that the buffer holds.
  virtual Status CopyTo(std::span<std::byte> bytes) = 0;
};

/// One way in which a buffer will be used.
struct BufferRole {
  const PreparedModel* model = nullptr;  ///< Prepared by the allocating device.
  bool is_input = true;
  uint32_t index = 0;
  float frequency = 1;  ///< In (0, 1].
};

/// Every method may be called from several threads at once. Graphs have been validated.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceInfo Describe() const = 0;

  /// One answer for each operation of the main subgraph. IF and WHILE count as supported only if
  /// all that they refer to is.
  virtual Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) = 0;

  /// Compiles a graph of supported operations, and fills `options.cache` if there is one. Failing
  /// to fill it is not an error.
  virtual Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                         const PrepareOptions& options) = 0;

  /// Restores what Prepare wrote to `options.cache` for this graph. After any error, Prepare is
  /// called instead.
  virtual Result<std::shared_ptr<PreparedModel>> PrepareFromCache(
      std::shared_ptr<const Graph> graph, const PrepareOptions& options);

  /// Allocates device memory for a tensor like `operand`, whose shape may be partly unknown. After
  /// an error, shared memory is used instead.
  virtual Result<std::shared_ptr<DeviceBuffer>> Allocate(const Operand& operand,
                                                         std::span<const BufferRole> roles);

  /// Blocks until the device can take work.
  virtual Status WaitUntilReady(Deadline deadline);
};

}  // namespace nnd
