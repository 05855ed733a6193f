#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <map>
#include <numeric>

#include "client_lib/runtime/session.h"
#include "core/base/errors.h"
#include "core/base/version.h"
#include "core/ipc/caller/connection.h"
#include "nnd/nnd.h"
#include "tools/nnctl/admin.h"
#include "tools/nnctl/command.h"

namespace nnd::nnctl {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kAnswerNs = 3'000'000'000;
constexpr uint64_t kRecentMs = 600'000;
constexpr uint64_t kTrialNs = 10'000'000'000;
constexpr const char* kOldestKernel = "5.10";

struct Finding {
  const char* result;  ///< "ok", "warning" or "fault".
  std::string subject;
  std::string finding;
  std::string advice;
};

std::string AdviceOnConnecting(const Status& status, const std::string& directory) {
  if (status.code() == Code::kPermissionDenied) {
    return fmt::format(
        "Give {} access to {} and the sockets in it, and list that user or a group of theirs in "
        "the daemon's access.clients.",
        UserName(geteuid()), directory);
  }
  if (IsMissedDeadline(status.code())) {
    return "The daemon is stopped or stuck. Restart it: systemctl restart nnd";
  }
  if (status.code() == Code::kResourceExhaustedTransient) {
    return "End some of the programs in 'nnctl sessions', or raise that limit in the config file.";
  }
  std::error_code error;
  if (fs::exists(ipc::GrpcSocketPath(directory + "/nnd"), error)) {
    return "The daemon has died and left its socket. See why, and start it again: "
           "journalctl -u nnd; systemctl restart nnd";
  }
  return fmt::format(
      "Start one with 'systemctl start nnd.socket' or 'nnd --runtime-dir {}', or unset "
      "NND_RUNTIME_DIR to have one started for you.",
      directory);
}

/// Adds a vector of weights to an input on the CPU, and checks the sums.
Status RunTinyModel() {
  constexpr int64_t kCount = 256;
  static_assert(kCount * sizeof(float) > kMaxInlineConstantBytes, "they must travel in a pool");
  std::vector<float> weights(kCount);
  std::iota(weights.begin(), weights.end(), 1.0F);
  GraphBuilder graph;
  const uint32_t x = graph.Input(OperandType::kTensorFloat32, {kCount});
  const uint32_t w = graph.Constant(OperandType::kTensorFloat32, {kCount}, Bytes::Of(weights));
  graph.MarkOutput(graph.Apply(OpType::kAdd, {x, w, graph.Int32(0)}, {kCount}));
  NND_ASSIGN(const Model model, Model::Create(graph.Build()));
  NND_ASSIGN(const Compilation compilation,
             Compilation::Create(model, {.devices = {"nnd-cpu"}, .timeout_ns = kTrialNs}));

  const std::vector<float> input(kCount, 0.5F);
  std::array<float, kCount> output{};
  Execution execution(compilation, {.timeout_ns = kTrialNs});
  NND_TRY(execution.SetInput(0, std::as_bytes(std::span(input))));
  NND_TRY(execution.SetOutput(0, std::as_writable_bytes(std::span(output))));
  NND_TRY(execution.Compute());
  for (size_t i = 0; i < output.size(); ++i) {
    const float expected = input[i] + weights[i];
    if (output[i] != expected) return OpFailed("sum {} is {}, expected {}", i, output[i], expected);
  }
  return {};
}

std::string AdviceOnRunning(const Status& status) {
  if (IsMissedDeadline(status.code())) return "'nnctl top' shows what keeps the CPU busy.";
  if (status.code() == Code::kResourceExhaustedTransient ||
      status.code() == Code::kResourceExhaustedPersistent) {
    return "'nnctl sessions' shows who holds what. Limits are in the config file.";
  }
  return "Both this program and the daemon must be allowed to create, seal and map memfds. See "
         "the daemon's log: journalctl -u nnd";
}

class Doctor final : public Command {
 public:
  Status Run(Format format) override {
    CheckKernel();
    if (const std::optional<ipc::DaemonStatus> daemon = CheckDaemon()) {
      NND_TRY(CheckDevices());
      CheckCache(*daemon);
      NND_TRY(CheckEvents());
      CheckModel();
    }
    Print(format);
    const auto faults = std::ranges::count(findings_, std::string_view("fault"), &Finding::result);
    return faults == 0 ? Status() : OpFailed("found {} fault{}", faults, faults == 1 ? "" : "s");
  }

 private:
  void CheckKernel() {
    utsname system{};
    if (uname(&system) != 0 || strverscmp(system.release, kOldestKernel) >= 0) return;
    findings_.push_back({"warning", "kernel", fmt::format("this is Linux {}", system.release),
                         fmt::format("nnd supports Linux {} and later.", kOldestKernel)});
  }

  void CheckModel() {
    if (const Status status = RunTinyModel(); status.ok()) {
      findings_.push_back({"ok", "model", "a tiny one with weights gives the right answer"});
    } else {
      findings_.push_back({"fault", "model",
                           fmt::format("a tiny one with weights fails: {}", status.message()),
                           AdviceOnRunning(status)});
    }
  }

  std::optional<ipc::DaemonStatus> CheckDaemon() {
    const std::string directory = FindDaemonDirectory();
    Status status = ipc::Connection::Open(directory + "/nnd", Deadline::After(kAnswerNs)).status();
    if (status.code() == Code::kUnavailableDevice && directory != DaemonDirectory()) {
      status = DaemonConnection().status();
      if (!status.ok()) {
        findings_.push_back({"fault", "daemon", std::string(status.message()),
                             "Install the nnd package, or put the nnd program on PATH."});
        return {};
      }
    }
    const Result<ipc::DaemonStatus> daemon = status.ok() ? CallAdmin(ipc::kGetStatus) : status;
    if (!daemon.ok()) {
      findings_.push_back({"fault", "daemon", std::string(daemon.status().message()),
                           AdviceOnConnecting(daemon.status(), directory)});
      return {};
    }
    findings_.push_back({"ok", "daemon",
                         fmt::format("version {} answers in {}, as {}", daemon->version, directory,
                                     UserName(daemon->uid))});
    if (daemon->version != kVersion) {
      findings_.push_back({"warning", "daemon", fmt::format("nnctl is version {}", kVersion),
                           "After an upgrade, restart the daemon: systemctl restart nnd"});
    }
    return *daemon;
  }

  Status CheckDevices() {
    // The daemon's own name for its directory may be relative, or that of another container.
    const std::string folder = FindDaemonDirectory() + "/drivers/";
    std::error_code error;
    NND_ASSIGN(const std::vector<DeviceStatus> devices, ListDevices());
    for (const DeviceStatus& device : devices) {
      const std::string& name = device.info.name;
      if (device.state == "ready") {
        findings_.push_back({"ok", name, "ready"});
      } else if (device.state == "disabled") {
        findings_.push_back({"warning", name, "the daemon's settings disable this driver",
                             "See devices.drivers and devices.cpu_only in 'nnctl status'."});
      } else if (device.state == "set-aside") {
        findings_.push_back({"fault", name,
                             "the driver keeps failing, and is set aside for a while",
                             "See the causes in 'nnctl events', and test it with 'nnctl conform "
                             "--device " +
                                 name + "'."});
      } else if (!fs::exists(ipc::GrpcSocketPath(folder + name), error) && !error) {
        // Only a driver that stops in good order removes its sockets.
        findings_.push_back({"ok", name, "the driver was stopped"});
      } else {
        findings_.push_back({"fault", name, "the driver has gone", Restart(name)});
      }
    }
    for (const auto& entry : fs::directory_iterator(folder, error)) {
      const std::string name = entry.path().stem();
      const auto named = [&](const DeviceStatus& device) { return device.info.name == name; };
      if (entry.path().extension() != ".sock" || std::ranges::any_of(devices, named)) continue;
      CheckUnlistedDriver(name, entry.path());
    }
    return {};
  }

  void CheckUnlistedDriver(const std::string& name, const std::string& socket) {
    const Status status = ipc::Connect(socket, SOCK_STREAM, Deadline::After(kAnswerNs)).status();
    if (status.code() == Code::kUnavailableDevice) {
      findings_.push_back({"fault", name, "a dead driver has left " + socket, Restart(name)});
    } else {
      findings_.push_back({"fault", name, "the daemon has not accepted the driver at " + socket,
                           "Its user must be in access.drivers, and the daemon must be able to "
                           "open its sockets. The daemon's log gives the cause."});
    }
  }

  static std::string Restart(const std::string& driver) {
    return fmt::format(
        "See why, and start it again: journalctl -u nnd-driver@{0}; "
        "systemctl restart nnd-driver@{0}",
        driver);
  }

  void CheckCache(const ipc::DaemonStatus& daemon) {
    if (daemon.cache_error.empty()) return;
    const auto setting =
        std::ranges::find(daemon.settings, "cache.directory", &ipc::WireSetting::key);
    if (setting == daemon.settings.end() || setting->value.size() < 2) return;
    const std::string directory = setting->value.substr(1, setting->value.size() - 2);
    struct statvfs disk{};
    if (statvfs(directory.c_str(), &disk) == 0 &&
        ((disk.f_flag & ST_RDONLY) != 0 || (disk.f_bavail == 0 && disk.f_blocks != 0))) {
      findings_.push_back({"warning", "cache", directory + " is on a full or read-only disk",
                           "Drivers compile every model anew until there is room."});
      return;
    }
    findings_.push_back({"fault", "cache", daemon.cache_error,
                         fmt::format("Drivers compile every model anew. Make it a directory that "
                                     "{} can write to, or give the daemon another --cache-dir.",
                                     UserName(daemon.uid))});
  }

  Status CheckEvents() {
    NND_ASSIGN(const ipc::EventList list, CallAdmin(ipc::kListEvents));
    const uint64_t now_ms =
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
    std::map<std::string, Finding> latest;
    for (const ipc::WireEvent& event : list.events) {
      if (event.unix_ms + kRecentMs < now_ms) continue;
      if (event.kind == "fallback") {
        latest[event.subject] = {"warning", event.subject,
                                 "work lately fell back to the CPU: " + event.message,
                                 "'nnctl events' lists each case."};
      } else if (event.kind == "demotion") {
        latest[" "] = {"warning", "priority", event.message,
                       "Add that user to access.high_priority in the config file."};
      } else if (event.code == Code::kResourceExhaustedTransient ||
                 event.code == Code::kResourceExhaustedPersistent) {
        latest[""] = {"warning", "limits", "a call was lately refused: " + event.message,
                      "'nnctl sessions' shows who holds what. Limits are in the config file."};
      }
    }
    for (const auto& [subject, finding] : latest) findings_.push_back(finding);
    return {};
  }

  void Print(Format format) const {
    Json list = Json::List();
    Table table;
    for (const auto& [result, subject, finding, advice] : findings_) {
      list.Append(Json::Object(
          {{"result", result}, {"subject", subject}, {"finding", finding}, {"advice", advice}}));
      table.AddRow({result, subject, finding});
      if (!advice.empty()) table.AddRow({"", "", advice});
    }
    format == Format::kJson ? list.Print() : table.Print();
  }

  std::vector<Finding> findings_;
};

}  // namespace

CommandSpec DoctorCommand() {
  return {
      "doctor", "Look for the usual faults, and say what to do",
      "Checks the daemon, your access to it, each driver, the cache, and the last ten minutes'\n"
      "fallbacks, demotions and refusals, and runs a tiny model with weights. Exits with 1 on a\n"
      "fault; a warning is not one.",
      std::make_unique<Doctor>()};
}

}  // namespace nnd::nnctl
