#include "tools/conform/promises.h"

#include <algorithm>
#include <filesystem>
#include <future>
#include <optional>

#include "core/base/errors.h"
#include "core/memory/fence.h"

namespace nnd::conform {
namespace {

/// An execution of the subject on the device, with its arguments in shared memory.
struct Rig {
  Execution execution;
  SharedArguments arguments;
  const Subject& subject;

  static Result<Rig> Create(const Compilation& compilation, const Subject& subject) {
    Execution execution(compilation);
    NND_ASSIGN(SharedArguments arguments, SharedArguments::Bind(subject.graph(), execution));
    return Rig{std::move(execution), std::move(arguments), subject};
  }
  static Result<Rig> Create(const DeviceInfo& device, const Subject& subject) {
    NND_ASSIGN(const Compilation compilation, Compile(subject.graph(), {.devices = {device.name}}));
    return Create(compilation, subject);
  }

  Status Run(size_t turn) {
    arguments.Write(subject.inputs(turn));
    NND_TRY(execution.Compute());
    return subject.Check(turn, arguments.Read());
  }
};

Status CompileAndCheck(const Subject& subject, const CompileOptions& options) {
  return subject.Check(0, Evaluate({subject.graph(), subject.inputs(0)}, options));
}

Status TakesEveryHint(const DeviceInfo& device, const Subject& subject) {
  using enum Preference;
  for (const Preference preference : {kLowPower, kFastSingleAnswer, kSustainedSpeed}) {
    for (const Priority priority : {Priority::kLow, Priority::kMedium, Priority::kHigh}) {
      const Status status = CompileAndCheck(subject, {{device.name}, preference, priority});
      // The daemon may deny this user high priority.
      if (status.code() != Code::kPermissionDenied) NND_TRY(status);
    }
  }
  return {};
}

Result<uint64_t> CompilationCount(const DeviceInfo& device) {
  NND_ASSIGN(const std::vector<DeviceStatus> devices, ListDevices());
  const auto found = std::ranges::find_if(
      devices, [&](const DeviceStatus& each) { return each.info.name == device.name; });
  return found == devices.end() ? 0 : found->compilations;
}

Status RestoresFrom(const std::string& directory, const DeviceInfo& device,
                    const Subject& subject) {
  const CompileOptions options{
      .devices = {device.name}, .cache_dir = directory, .cache_token = {1}};
  NND_TRY(CompileAndCheck(subject, options));
  // Other clients' compilations are counted too, so one quiet attempt is enough.
  for (int attempt = 0; attempt < 8; ++attempt) {
    NND_ASSIGN(const uint64_t before, CompilationCount(device));
    NND_TRY(CompileAndCheck(subject, options).Within("from the cache"));
    NND_ASSIGN(const uint64_t after, CompilationCount(device));
    if (after == before) return {};
  }
  return OpFailed("it asks for cache files, but never prepares from them");
}

Status RestoresFromCache(const DeviceInfo& device, const Subject& subject) {
  if (device.model_cache_files + device.data_cache_files == 0) return {};
  std::error_code error;
  std::string directory = std::filesystem::temp_directory_path(error) / "nnctl-conform-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) return SystemError(Code::kOpFailed, directory);
  Status status = RestoresFrom(directory, device, subject);
  std::filesystem::remove_all(directory, error);
  return status;
}

Status TimesTruthfully(const DeviceInfo& device, const Subject& subject) {
  NND_ASSIGN(Rig rig, Rig::Create(device, subject));
  rig.execution.options().measure_timing = true;
  const uint64_t start_ns = NowNs();
  NND_TRY(rig.Run(0));
  const uint64_t elapsed_ns = NowNs() - start_ns;
  NND_ASSIGN(const Timing timing, rig.execution.timing());
  for (const uint64_t duration_ns : {timing.hardware_ns, timing.driver_ns}) {
    if (duration_ns == kUnknownDuration || duration_ns <= elapsed_ns) continue;
    return OpFailed("it reports {} ns for an execution that took {} ns", duration_ns, elapsed_ns);
  }
  if (timing.fenced_hardware_ns != timing.hardware_ns ||
      timing.fenced_driver_ns != timing.driver_ns) {
    return OpFailed("with no fences, its fenced durations differ from the unfenced ones");
  }
  return {};
}

Status SurvivesDeadlines(const DeviceInfo& device, const Subject& subject) {
  NND_ASSIGN(Rig rig, Rig::Create(device, subject));
  size_t turn = 0;
  for (uint64_t timeout_ns = 1'000; timeout_ns < 10'000'000; timeout_ns += timeout_ns / 2) {
    rig.execution.options().timeout_ns = timeout_ns;
    const Status status = rig.Run(turn++);
    if (!IsMissedDeadline(status.code())) {
      NND_TRY(status);
      continue;
    }
    // This one ends only after the driver has let go of the memory, which can then be rewritten.
    rig.execution.options().timeout_ns = 0;
    NND_TRY(rig.execution.Compute().Within("after a missed deadline"));
    NND_TRY(rig.Run(turn++).Within("after a missed deadline"));
  }
  return {};
}

Status FailsAfterFailedFence(const DeviceInfo& device, const Subject& subject) {
  NND_ASSIGN(Rig rig, Rig::Create(device, subject));
  NND_ASSIGN(FencePair gate, CreateFence());
  NND_ASSIGN(const Event dependency, Event::FromFence(gate.fence.get()));
  rig.arguments.Write(subject.inputs(0));
  NND_ASSIGN(const Event event, rig.execution.StartAfter({&dependency, 1}));
  SignalFence(std::move(gate.signaller), Code::kOpFailed);
  if (event.Wait().ok()) return OpFailed("an execution succeeded although its fence failed");
  return rig.Run(1).Within("after a failed fence");
}

Status TakesOmittedOutputs(const DeviceInfo& device, const Subject& subject) {
  NND_ASSIGN(Rig rig, Rig::Create(device, subject));
  rig.arguments.Write(subject.inputs(0));
  NND_TRY(rig.execution.OmitOutput(0));
  return rig.execution.Compute();
}

Status KeepsThreadsApart(const DeviceInfo& device, const Subject& subject) {
  constexpr size_t kThreads = 4;
  constexpr size_t kRuns = 25;
  NND_ASSIGN(const Compilation compilation, Compile(subject.graph(), {.devices = {device.name}}));
  std::vector<std::future<Status>> threads;
  for (size_t first = 0; first < kThreads; ++first) {
    threads.push_back(std::async(std::launch::async, [&, first]() -> Status {
      NND_ASSIGN(Rig rig, Rig::Create(compilation, subject));
      for (size_t turn = first; turn < first + kRuns; ++turn) NND_TRY(rig.Run(turn));
      return {};
    }));
  }
  for (std::future<Status>& thread : threads) NND_TRY(thread.get());
  return {};
}

constexpr Promise kPromises[] = {
    {"every preference and priority", TakesEveryHint},
    {"preparing from the cache", RestoresFromCache},
    {"timing", TimesTruthfully},
    {"deadlines", SurvivesDeadlines},
    {"failed fences", FailsAfterFailedFence},
    {"omitted outputs", TakesOmittedOutputs},
    {"concurrent executions", KeepsThreadsApart},
};

}  // namespace

std::span<const Promise> AllPromises() { return kPromises; }

}  // namespace nnd::conform
