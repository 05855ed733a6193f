#include "tests/support/processes.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <stdexcept>

#include "nnd/deadline.h"

namespace nnd {

namespace fs = std::filesystem;

fs::path BuildPath(const fs::path& relative) {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / relative;
}

bool WaitUntil(const std::function<bool()>& condition, double seconds) {
  const Deadline deadline = Deadline::After(static_cast<uint64_t>(seconds * 1e9));
  while (!condition()) {
    if (deadline.passed()) return false;
    usleep(2000);
  }
  return true;
}

TempDirectory::TempDirectory() {
  std::string pattern = fs::temp_directory_path() / "nnd-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TempDirectory::~TempDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

ChildProcess::ChildProcess(const std::vector<std::string>& command)
    : ChildProcess([&] {
        std::vector<char*> arguments;
        for (const std::string& word : command)
          arguments.push_back(const_cast<char*>(word.c_str()));
        arguments.push_back(nullptr);
        execvp(arguments[0], arguments.data());
        std::perror(arguments[0]);
        return 127;
      }) {}

ChildProcess::ChildProcess(const std::function<int()>& body) : pid_(fork()) {
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // An exception must not carry the child back into the test.
  _exit([&]() noexcept { return body(); }());
}

ChildProcess::~ChildProcess() {
  Signal(SIGKILL);
  Wait();
}

void ChildProcess::Reap(int options) {
  int status = 0;
  if (exit_code_ || TEMP_FAILURE_RETRY(waitpid(pid_, &status, options)) == 0) return;
  exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool ChildProcess::running() {
  Reap(WNOHANG);
  return !exit_code_;
}

void ChildProcess::Signal(int signal) {
  if (running()) kill(pid_, signal);
}

int ChildProcess::Wait() {
  Reap(0);
  return *exit_code_;
}

TestDaemon::TestDaemon(std::vector<std::string> flags, const std::string& config)
    : command_{BuildPath("bin/nnd"), "--runtime-dir", directory(), "--config",
               directory() / "nnd.toml"} {
  std::ofstream(command_.back()) << "daemon.log_level = 'error'\n" << config;
  command_.insert(command_.end(), flags.begin(), flags.end());
  setenv("NND_RUNTIME_DIR", directory().c_str(), 1);
  Start();
}

TestDaemon::~TestDaemon() {
  if (!process_) return;
  process_->Signal(SIGTERM);
  process_->Signal(SIGCONT);
  if (const int code = process_->Wait(); code != 0 && code != 128 + SIGKILL) {
    std::fprintf(stderr, "the daemon exited with %d\n", code);
    std::abort();
  }
}

void TestDaemon::Kill() { process_.reset(); }

void TestDaemon::Start() {
  const fs::path socket = base() + ".sock";
  fs::remove(socket);
  process_.emplace(command_);
  if (!WaitUntil([&] { return fs::exists(socket) || !process_->running(); }) ||
      !process_->running()) {
    throw std::runtime_error("the daemon did not start");
  }
}

Holdings HoldingsOf(pid_t pid) {
  const fs::path root = "/proc/" + std::to_string(pid);
  Holdings holdings;
  holdings.descriptors = std::distance(fs::directory_iterator(root / "fd"), {});
  for (const fs::directory_entry& task : fs::directory_iterator(root / "task")) {
    double running_ns = 0;
    std::ifstream(task.path() / "schedstat") >> running_ns;
    holdings.cpu_seconds += running_ns / 1e9;
    ++holdings.threads;
  }
  size_t pages = 0;
  std::ifstream(root / "statm") >> pages >> pages;
  holdings.resident_kb = pages * static_cast<size_t>(sysconf(_SC_PAGESIZE)) / 1024;
  return holdings;
}

}  // namespace nnd
