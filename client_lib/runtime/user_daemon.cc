#include "client_lib/runtime/user_daemon.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "client_lib/runtime/inheritance.h"
#include "core/base/errors.h"

namespace nnd {
namespace {

constexpr unsigned kRetryUs = 2'000;
constexpr int kMaxStarts = 5;
constexpr unsigned kRestartUs = 100'000;
/// A daemon that only one program uses has nobody to wait for.
constexpr unsigned kPrivateIdleSeconds = 2;
constexpr std::string_view kPrivatePrefix = "private-";

/// Empty unless the variable holds an absolute path.
std::string PathFrom(const char* variable, const char* suffix) {
  const char* const value = secure_getenv(variable);
  return value != nullptr && *value == '/' ? std::string(value) + suffix : std::string();
}

/// In /tmp, somebody else may have made the directory first.
Status MakePrivateDirectory(const std::string& path) {
  struct stat status{};
  if ((mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(path.c_str(), &status) != 0) {
    return SystemError(Code::kUnavailableDevice, "cannot create " + path);
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return Fail(Code::kPermissionDenied, "{} is not a directory that only this user can write to",
                path);
  }
  return {};
}

/// Empty if there is no such file.
std::string RealPath(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  return realpath(path.c_str(), real.data()) != nullptr ? real.data() : "";
}

/// The library, Python module or program that holds this code.
std::string OwnFile() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&OwnFile), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  return RealPath(object != nullptr && *object->l_name != '\0' ? object->l_name : "/proc/self/exe");
}

/// Beside this code, as in a build tree, an installation or a wheel; or else on the PATH.
Result<std::string> FindProgram() {
  const auto runnable = [](const std::string& path, struct stat& file) {
    return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
           access(path.c_str(), X_OK) == 0;
  };
  const std::string own_file = OwnFile();
  struct stat own{};
  struct stat file{};
  if (stat(own_file.c_str(), &own) == 0) {
    for (const char* relative : {"/nnd", "/bin/nnd", "/../bin/nnd", "/../../bin/nnd"}) {
      const std::string path = own_file.substr(0, own_file.rfind('/')) + relative;
      // Going up may lead to a folder that anybody can write to.
      if (runnable(path, file) && (file.st_uid == own.st_uid || file.st_uid == 0)) return path;
    }
  }
  const char* const variable = secure_getenv("PATH");
  for (std::string_view folders = variable != nullptr ? variable : ""; !folders.empty();) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    folders.remove_prefix(std::min(folder.size() + 1, folders.size()));
    const std::string path = std::string(folder) + "/nnd";
    if (folder.starts_with('/') && runnable(path, file)) return path;
  }
  return Fail(Code::kUnavailableDevice,
              "no daemon is running, and the program nnd is neither beside {} nor on the PATH",
              own_file);
}

/// Sheds what the host program passes on, and becomes the daemon, with `fds` as 0, 1, 2 and 3.
/// Runs in the child of a threaded process, so it makes only system calls.
[[noreturn]] void BecomeDaemon(char* const* arguments, std::array<int, 4> fds) {
  setsid();
  for (int& fd : fds) fd = fcntl(fd, F_DUPFD, fds.size());
  for (size_t i = 0; i < fds.size(); ++i) dup2(fds[i], static_cast<int>(i));
  closefrom(fds.size());
  ShedInheritance();
  char* const no_variables[] = {nullptr};
  if (chdir("/") == 0) execve(arguments[0], arguments, no_variables);
  _exit(EXIT_FAILURE);
}

/// Returns a descriptor that hangs up when the daemon exits.
Result<UniqueFd> Spawn(const UserDaemon& daemon, const std::string& log_path) {
  NND_ASSIGN(const std::string program, FindProgram());
  std::vector<std::string> words = {program, "--runtime-dir", daemon.runtime_dir,
                                    "--exit-when-idle", std::to_string(daemon.idle_seconds)};
  if (!daemon.cache_dir.empty()) words.insert(words.end(), {"--cache-dir", daemon.cache_dir});
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const UniqueFd null(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const UniqueFd log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC,
                          S_IRUSR | S_IWUSR));
  int ends[2];
  if (!null.valid() || !log.valid() || pipe2(ends, O_CLOEXEC) != 0) {
    return SystemError(Code::kUnavailableDevice, "cannot open " + log_path);
  }
  UniqueFd watch(ends[0]);
  const UniqueFd held(ends[1]);
  // Twice, so that the daemon is no child for the host to reap. _Fork runs none of its handlers.
  const pid_t child = _Fork();
  if (child < 0) return SystemError(Code::kUnavailableDevice, "cannot start " + program);
  if (child == 0) {
    if (_Fork() == 0)
      BecomeDaemon(arguments.data(), {null.get(), log.get(), log.get(), held.get()});
    _exit(EXIT_SUCCESS);
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return watch;
}

/// Held by the one process that is starting the daemon.
class StartLock {
 public:
  explicit StartLock(const std::string& path)
      : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {}
  /// Closing would not be enough if another thread has forked meanwhile.
  ~StartLock() { flock(file_.get(), LOCK_UN); }

  /// Without a lock file every process tries, and the daemon's own lock picks the winner.
  bool TryHold() { return flock(file_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

 private:
  UniqueFd file_;
};

/// The same for a program and the children that it forks afterwards.
std::string PrivateName() {
  static constinit std::atomic<uint64_t> chosen = 0;
  uint64_t fresh = 0;
  if (getentropy(&fresh, sizeof fresh) != 0) fresh = NowNs();
  uint64_t none = 0;
  chosen.compare_exchange_strong(none, fresh | 1);
  return fmt::format("{}{:x}", kPrivatePrefix, chosen.load());
}

bool IsListening(const std::string& directory) {
  return ipc::Connect(ipc::GrpcSocketPath(directory + "/nnd"), SOCK_STREAM, Deadline{0}).ok();
}

/// Each leaves a folder with its log, which is kept for a while.
void RemoveOldPrivateDaemons(const std::string& runtime_dir) {
  namespace fs = std::filesystem;
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::minutes(1);
  std::error_code error;
  for (fs::directory_iterator entry(runtime_dir, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with(kPrivatePrefix) &&
        entry->last_write_time(ignored) < long_ago &&
        StartLock(entry->path() / "nnd.lock").TryHold()) {
      fs::remove_all(entry->path(), ignored);
    }
  }
}

/// Makes `directory`, which is `runtime_dir` or inside it. All daemons see the same drivers.
Status PrepareDirectory(const std::string& runtime_dir, const std::string& directory) {
  if (directory == runtime_dir) return {};
  RemoveOldPrivateDaemons(runtime_dir);
  NND_TRY(MakePrivateDirectory(directory));
  mkdir((runtime_dir + "/drivers").c_str(), S_IRWXU);
  if (symlink("../drivers", (directory + "/drivers").c_str()) != 0 && errno != EEXIST) {
    return SystemError(Code::kUnavailableDevice, "cannot create " + directory + "/drivers");
  }
  return {};
}

bool NobodyServes(const Status& status) {
  return status.code() == Code::kUnavailableDevice || status.code() == Code::kDeadObject;
}

Result<DaemonLink> ConnectOrStart(const UserDaemon& daemon, Deadline deadline) {
  const std::string log_path = daemon.runtime_dir + "/nnd.log";
  StartLock lock(daemon.runtime_dir + "/start.lock");
  UniqueFd started;
  for (int starts = 0; !deadline.passed(); usleep(kRetryUs)) {
    const bool may_start = lock.TryHold();
    Result<DaemonLink> link = DaemonLink::Open(daemon.runtime_dir, deadline);
    if (!NobodyServes(link.status())) return link;
    if (!may_start || (started.valid() && !ipc::WaitForEvents(started.get(), 0, Deadline{0})))
      continue;
    if (starts == kMaxStarts) break;
    usleep(starts++ * kRestartUs);
    NND_ASSIGN(started, Spawn(daemon, log_path));
  }
  return Fail(Code::kUnavailableDevice, "the daemon did not start; {} says why", log_path);
}

/// The one that the calling thread may start in place of `shared`.
UserDaemon Startable(UserDaemon shared) {
  const Handicap handicap = FindHandicap();
  if (handicap.name.empty()) return shared;
  shared.runtime_dir += "/" + (handicap.is_allowance ? PrivateName() : handicap.name);
  if (handicap.is_allowance) shared.idle_seconds = kPrivateIdleSeconds;
  return shared;
}

}  // namespace

Result<DaemonLink> DaemonLink::Open(const std::string& directory, Deadline deadline) {
  NND_ASSIGN(auto connection, ipc::Connection::Open(directory + "/nnd", deadline));
  return DaemonLink{std::move(connection), directory};
}

UserDaemon UserDaemon::FromEnvironment() {
  UserDaemon daemon{PathFrom("XDG_RUNTIME_DIR", "/nnd"), PathFrom("XDG_CACHE_HOME", "/nnd")};
  // su and containers often leave the variable pointing at somebody else's directory, or at none.
  if (daemon.runtime_dir.empty() || !MakePrivateDirectory(daemon.runtime_dir).ok()) {
    daemon.runtime_dir = fmt::format("/tmp/nnd-{}", geteuid());
  }
  if (daemon.cache_dir.empty()) daemon.cache_dir = PathFrom("HOME", "/.cache/nnd");
  return daemon;
}

std::string UserDaemon::Directory() const {
  return IsListening(runtime_dir) ? runtime_dir : Startable(*this).runtime_dir;
}

Result<DaemonLink> UserDaemon::Connect(Deadline deadline) const {
  NND_TRY(MakePrivateDirectory(runtime_dir));
  if (auto link = DaemonLink::Open(runtime_dir, deadline); !NobodyServes(link.status()))
    return link;
  const UserDaemon startable = Startable(*this);
  NND_TRY(PrepareDirectory(runtime_dir, startable.runtime_dir));
  return ConnectOrStart(startable, deadline);
}

}  // namespace nnd
