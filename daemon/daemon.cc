#include "daemon/daemon.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <functional>

#include "core/base/log/log.h"
#include "cpu_backend/reference/reference_device.h"
#include "cpu_backend/tuned/tuned_device.h"
#include "daemon/metrics/metrics.h"
#include "daemon/service_manager.h"
#include "daemon/services/admin_service.h"
#include "daemon/services/runtime_service.h"

namespace nnd::daemon {
namespace {

/// Longer than a daemon may take to stop.
constexpr uint64_t kHandOverNs = 5'000'000'000;
constexpr unsigned kHandOverPollUs = 2'000;

/// The lock goes with the process, so whatever sockets are found under it are stale.
Result<UniqueFd> LockDirectory(const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory + "/drivers", error);
  if (error) return OpFailed("cannot create {}/drivers: {}", directory, error.message());
  const std::string path = directory + "/nnd.lock";
  UniqueFd lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock.valid()) return SystemError(Code::kOpFailed, "cannot open " + path);
  const Deadline give_up = Deadline::After(kHandOverNs);
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    // A holder without a socket is on its way out, or in.
    if (give_up.passed() ||
        std::filesystem::exists(ipc::GrpcSocketPath(directory + "/nnd"), error)) {
      return BadState("another daemon is already running in {}", directory);
    }
    usleep(kHandOverPollUs);
  }
  return lock;
}

void PlaceCache(Config& config, const std::string& runtime_dir) {
  if (config.cache_directory.empty()) config.cache_directory = runtime_dir + "/cache";
}

}  // namespace

Daemon::Daemon(const std::string& runtime_dir, const Config& config, UniqueFd lock)
    : lock_(std::move(lock)),
      context_{
          .runtime_dir = runtime_dir,
          .started_ns = NowNs(),
          .config = LiveConfig(config),
          .devices =
              DeviceManager(CreateTunedDevice(config.instruction_set), CreateReferenceDevice()),
          .cache = CompilationCache(config.cache_directory + "/compilations",
                                    config.cache_size_mb << 20),
          .calibrations = std::make_shared<CalibrationStore>(config.cache_directory, MachineIsBusy),
          .winners = std::make_shared<WinnerStore>(config.cache_directory)},
      admission_(context_.config),
      endpoint_(MakeEndpointOptions()) {}

ipc::EndpointOptions Daemon::MakeEndpointOptions() {
  // Who may connect is decided by their credentials, and by the permissions of the directory.
  return {.base = context_.runtime_dir + "/nnd",
          .mode = 0666,
          .grpc_listener = TakeActivatedSocket(SOCK_STREAM),
          .session_listener = TakeActivatedSocket(SOCK_SEQPACKET),
          .admit_connection =
              [this](const ipc::Peer& peer) { return admission_.AdmitConnection(peer); },
          .admit_session = [this](const ipc::Peer& peer) { return admission_.AdmitSession(peer); },
          .allocate = AllocateForRoles,
          .on_error = [this](const ipc::Peer& peer, std::string_view action,
                             const Status& cause) { context_.events.Error(peer, action, cause); }};
}

KeeperSettings Daemon::MakeKeeperSettings() {
  KeeperSettings settings{
      .proxy = {.timeout_ns = context_.config.Get()->driver_timeout_ms * 1'000'000,
                .quarantine = context_.quarantine}};
  settings.proxy.prepare_again =
      [this](Device& device, std::shared_ptr<const Graph> graph,
             const PrepareOptions& options) -> Result<std::shared_ptr<PreparedModel>> {
    NND_ASSIGN(CachedPreparation prepared,
               context_.cache.Prepare(device, std::move(graph), options));
    if (!prepared.hit) ++context_.devices.Find(device.Describe().name)->compilations;
    return std::move(prepared.model);
  };
  settings.admit = [this](const ipc::Peer& peer) {
    if (context_.config.Get()->access.drivers.Allows(peer)) return Status();
    return Fail(Code::kPermissionDenied, "access.drivers does not include user {}", peer.uid);
  };
  settings.report = std::bind_front(&DeviceManager::Report, &context_.devices);
  return settings;
}

Result<std::unique_ptr<Daemon>> Daemon::Start(const std::string& runtime_dir, Config config) {
  NND_ASSIGN(UniqueFd lock, LockDirectory(runtime_dir));
  PlaceCache(config, runtime_dir);
  std::unique_ptr<Daemon> daemon(new Daemon(runtime_dir, config, std::move(lock)));
  daemon->Reconfigure(std::move(config));
  if (const Status cache = CheckCache(*daemon->context_.config.Get()); !cache.ok()) {
    Log(LogLevel::kWarning, "{}", cache.message());
  }
  AddRuntimeService(daemon->endpoint_, daemon->context_);
  AddAdminService(daemon->endpoint_, daemon->context_);
  NND_ASSIGN(daemon->drivers_,
             DriverWatcher::Start(runtime_dir + "/drivers", daemon->MakeKeeperSettings()));
  if (const std::string address = daemon->context_.config.Get()->metrics_address;
      !address.empty()) {
    NND_ASSIGN(daemon->metrics_, ServeMetrics(address, daemon->context_, daemon->endpoint_));
  }
  NND_TRY(daemon->endpoint_.Start());
  return daemon;
}

void Daemon::Reconfigure(Config config) {
  const auto old = context_.config.Get();
  PlaceCache(config, context_.runtime_dir);
  const auto wanted = ListSettings(config);
  config.cache_directory = old->cache_directory;
  config.cache_size_mb = old->cache_size_mb;
  config.metrics_address = old->metrics_address;
  config.instruction_set = old->instruction_set;
  config.driver_timeout_ms = old->driver_timeout_ms;
  const auto kept = ListSettings(config);
  for (size_t i = 0; i < kept.size(); ++i) {
    const auto& [key, value] = kept[i];
    if (value != wanted[i].second)
      Log(LogLevel::kWarning, "{} stays {} until a restart", key, value);
  }
  SetLogLevel(config.log_level);
  context_.events.set_keeping(config.telemetry);
  context_.config.Set(std::move(config));
  admission_.Refresh();
  if (drivers_) drivers_->Refresh();
}

}  // namespace nnd::daemon
