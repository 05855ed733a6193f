// Real daemons, drivers and clients for tests and benchmarks. Whatever cannot be set up throws.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace nnd {

/// A file of the build that this program belongs to, such as "bin/nnd".
std::filesystem::path BuildPath(const std::filesystem::path& relative);

/// Polls `condition`. Returns false if it has not held within `seconds`.
bool WaitUntil(const std::function<bool()>& condition, double seconds = 60);

class TempDirectory {
 public:
  TempDirectory();
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A child, which is killed when this is destroyed or the thread that started it ends.
class ChildProcess {
 public:
  explicit ChildProcess(const std::vector<std::string>& command);
  /// Forks. The child exits with what `body` returns.
  explicit ChildProcess(const std::function<int()>& body);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  bool running();
  void Signal(int signal);
  /// Waits, and returns the exit code, or 128 plus the signal that ended it.
  int Wait();

 private:
  void Reap(int options);

  pid_t pid_;
  std::optional<int> exit_code_;
};

/// A daemon in a directory of its own, which NND_RUNTIME_DIR is set to.
class TestDaemon {
 public:
  /// `config` is the text of its config file.
  explicit TestDaemon(std::vector<std::string> flags = {}, const std::string& config = {});
  /// Stops it. Aborts if it has crashed or a sanitizer objects, so that the test fails.
  ~TestDaemon();

  const std::filesystem::path& directory() const { return directory_.path(); }
  /// For Connection::Open.
  std::string base() const { return directory() / "nnd"; }
  /// Requires: it has not been killed.
  ChildProcess& process() { return *process_; }

  void Kill();
  /// After Kill. Returns once it is ready.
  void Start();

 private:
  TempDirectory directory_;
  std::vector<std::string> command_;
  std::optional<ChildProcess> process_;
};

/// What a process holds.
struct Holdings {
  size_t descriptors = 0;
  size_t threads = 0;
  size_t resident_kb = 0;
  /// Spent on a core so far, by the threads that it still has.
  double cpu_seconds = 0;
};
Holdings HoldingsOf(pid_t pid);

}  // namespace nnd
