#include <fcntl.h>

#include <algorithm>

#include "client_lib/runtime/compilation_impl.h"
#include "client_lib/runtime/session.h"
#include "client_lib/runtime/timeouts.h"
#include "core/base/errors.h"
#include "core/base/wait_limit.h"

namespace nnd {
namespace {

constexpr uint64_t kMinStagingBytes = 4096;

/// Has id 0 if there is no directory that can be used.
ipc::RemoteObject ShareCacheDirectory(ipc::Connection& connection, const std::string& path,
                                      Deadline deadline) {
  if (path.empty()) return {};
  const UniqueFd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory.valid()) return {};
  Result<ipc::RemoteObject> shared = connection.ShareDescriptor(directory.get(), deadline);
  return shared.ok() ? *std::move(shared) : ipc::RemoteObject();
}

}  // namespace

Result<std::shared_ptr<Pool>> CompiledOnDaemon::TakeStaging(uint64_t size_bytes,
                                                            Deadline deadline) {
  std::unique_lock lock(ipc::ProcessMutex());
  std::shared_ptr<Pool> pool = idle_staging_.Take().value_or(nullptr);
  lock.unlock();
  if (pool && pool->size() >= size_bytes) return pool;
  // Growing by half at least keeps inputs that lengthen at each run from replacing it each time.
  const uint64_t least_bytes = pool ? pool->size() + pool->size() / 2 : kMinStagingBytes;
  pool.reset();
  NND_ASSIGN(pool, Pool::Create("nnd-staging", std::max(size_bytes, least_bytes)));
  NND_TRY(connection_->SharePool(*pool, ipc::PoolUse::kStaging, deadline).status());
  return pool;
}

void CompiledOnDaemon::ReturnStaging(std::shared_ptr<Pool> pool) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  idle_staging_.Put(std::move(pool));
}

std::shared_ptr<CompiledOnDaemon> Compilation::Impl::Last() const {
  const std::scoped_lock lock(ipc::ProcessMutex());
  return last_;
}

Result<std::shared_ptr<CompiledOnDaemon>> Compilation::Impl::Current() {
  std::shared_ptr<CompiledOnDaemon> last = Last();
  if (last && last->connection()->alive()) return last;
  NND_ASSIGN(const auto one_thread, compiling_.Acquire());
  last = Last();
  if (last && last->connection()->alive()) return last;
  std::unique_lock lock(ipc::ProcessMutex());
  std::unique_ptr<Attempt> attempt = std::move(unfinished_);
  lock.unlock();
  if (attempt && attempt->connection->Probe()) {
    // The daemon may have answered in time, while nobody was listening.
    if (attempt->give_up.passed()) attempt->give_up = GiveUpAfter(Deadline::After(0));
  } else {
    NND_ASSIGN(attempt, StartAttempt());
  }
  const std::shared_ptr<ipc::Connection> connection = attempt->connection;
  Result<std::shared_ptr<CompiledOnDaemon>> finished = FinishAttempt(std::move(attempt));
  if (!finished.ok() && connection->replaced()) {
    NND_ASSIGN(attempt, StartAttempt());
    finished = FinishAttempt(std::move(attempt));
  }
  NND_ASSIGN(auto compiled, std::move(finished));
  lock.lock();
  return last_ = std::move(compiled);
}

Result<std::unique_ptr<Compilation::Impl::Attempt>> Compilation::Impl::StartAttempt() const {
  const Deadline deadline = DeadlineFor(options.timeout_ns);
  const Deadline give_up = GiveUpAfter(deadline);
  const WaitLimit limit(give_up);
  const auto connection = DaemonConnection();
  if (!connection.ok()) NND_TRY(WaitLimit::Reached());
  if (Last() && connection.status().code() == Code::kUnavailableDevice) {
    return Fail(Code::kDeadObject, "{}", connection.status().message());
  }
  NND_TRY(connection.status());

  ipc::RemoteObject cache = ShareCacheDirectory(**connection, options.cache_dir, give_up);
  ipc::WireCompileRequest request{.graph = model.graph(),
                                  .devices = options.devices,
                                  .options = {.preference = options.preference,
                                              .priority = options.priority,
                                              .deadline = deadline,
                                              .attributes = options.attributes,
                                              .threads = options.threads},
                                  .cache_directory = cache.id()};
  if (cache.id() != 0) {
    request.cache_token.assign(options.cache_token.begin(), options.cache_token.end());
  }
  NND_ASSIGN(auto call, (*connection)->StartCall(ipc::kCompile, request, give_up));
  return std::make_unique<Attempt>(
      Attempt{*connection, give_up, std::move(cache), std::move(call)});
}

Result<std::shared_ptr<CompiledOnDaemon>> Compilation::Impl::FinishAttempt(
    std::unique_ptr<Attempt> attempt) {
  Result<ipc::CompileReply> finished =
      attempt->connection->FinishCall(attempt->call, attempt->give_up);
  if (attempt->call.channel != nullptr && !attempt->give_up.passed()) {
    const std::scoped_lock lock(ipc::ProcessMutex());
    unfinished_.swap(attempt);
  }
  NND_ASSIGN(const ipc::CompileReply reply, std::move(finished));
  if (!Last()) {
    input_preferences = reply.inputs;
    input_preferences.resize(model.graph().main().inputs.size());
    output_preferences = reply.outputs;
    output_preferences.resize(model.graph().main().outputs.size());
  }
  return std::make_shared<CompiledOnDaemon>(attempt->connection, reply.model);
}

Result<Compilation> Compilation::Create(const Model& model, CompileOptions options) {
  auto impl = std::make_shared<Impl>(model, std::move(options));
  NND_TRY(impl->Current().status());
  return Compilation(std::move(impl));
}

const Model& Compilation::model() const { return impl_->model; }

const CompileOptions& Compilation::options() const { return impl_->options; }

std::span<const MemoryPreference> Compilation::input_preferences() const {
  return impl_->input_preferences;
}

std::span<const MemoryPreference> Compilation::output_preferences() const {
  return impl_->output_preferences;
}

Result<RemoteCompilation> Locate(const Compilation& compilation) {
  NND_ASSIGN(auto compiled, compilation.impl().Current());
  if (!compiled->connection()->Probe()) {
    NND_ASSIGN(compiled, compilation.impl().Current());
  }
  return RemoteCompilation{compiled->connection(), compiled->id()};
}

}  // namespace nnd
