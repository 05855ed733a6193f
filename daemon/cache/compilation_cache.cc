#include "daemon/cache/compilation_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/log/log.h"
#include "daemon/cache/cache_directory.h"
#include "daemon/cache/cache_entry.h"
#include "daemon/cache/cache_key.h"

namespace nnd::daemon {
namespace {

/// Where an entry may be, and how it is signed there.
struct Place {
  int directory = -1;
  EntryId id;
};

Place ClientPlace(const UserCache* user_cache, uint32_t uid, const Digest& secret) {
  struct stat file{};
  // The daemon writes with its own rights, so a user may not point it at somebody else's directory.
  if (user_cache == nullptr || fstat(user_cache->directory, &file) != 0 || !S_ISDIR(file.st_mode) ||
      file.st_uid != uid) {
    return {};
  }
  // Whoever can read the secret gains nothing by forging. Without it, their entries stay good when
  // the daemon's own directory is lost.
  const bool trusted = (uid == 0 || uid == geteuid()) && (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return {user_cache->directory, {.secret = trusted ? Digest() : secret}};
}

CacheFiles Lend(const std::vector<UniqueFd>& files, const DeviceInfo& device, const Digest& key) {
  CacheFiles lent{.token = key};
  for (const UniqueFd& file : files) {
    (lent.model.size() < device.model_cache_files ? lent.model : lent.data).push_back(file.get());
  }
  return lent;
}

void Store(const std::vector<UniqueFd>& files, const Place& client, const Place& fallback,
           CacheDirectory& own) {
  if (client.directory >= 0 &&
      StoreEntry(client.directory, client.id, files, kMaxEntryBytes).ok()) {
    return;
  }
  if (fallback.directory < 0) return;
  const auto size_bytes =
      StoreEntry(fallback.directory, fallback.id, files, std::min(own.max_bytes(), kMaxEntryBytes));
  if (size_bytes.ok()) {
    own.Added(*size_bytes);
  } else if (size_bytes.status().code() != Code::kUnsupported) {
    Log(LogLevel::kWarning, "a compilation was not cached: {}", size_bytes.status().message());
  }
}

}  // namespace

CompilationCache::CompilationCache(const std::string& directory, uint64_t max_bytes)
    : own_(std::make_unique<CacheDirectory>(directory, max_bytes)) {}

CompilationCache::~CompilationCache() = default;

Result<CachedPreparation> CompilationCache::Prepare(Device& device,
                                                    std::shared_ptr<const Graph> graph,
                                                    PrepareOptions options,
                                                    const UserCache* user_cache) {
  const auto compile = [&](CacheFiles files) -> Result<CachedPreparation> {
    options.cache = std::move(files);
    NND_ASSIGN(auto model, device.Prepare(graph, options));
    return CachedPreparation{std::move(model), false};
  };
  const DeviceInfo info = device.Describe();
  const size_t count = size_t{info.model_cache_files} + info.data_cache_files;
  if (count == 0 || count > kMaxEntryFiles) return compile({});
  Place client = ClientPlace(user_cache, options.uid, own_->secret());
  const UniqueFd own_directory = own_->Open(options.uid);
  if (client.directory < 0 && !own_directory.valid()) return compile({});

  client.id.key =
      CacheKey(info, *graph, options, user_cache != nullptr ? &user_cache->token : nullptr);
  const Place own{own_directory.get(), {client.id.key, own_->secret()}};
  for (const auto& [directory, id] : {client, own}) {
    if (directory < 0) continue;
    const auto files = LoadEntry(directory, id, count);
    if (!files.ok()) continue;
    options.cache = Lend(*files, info, id.key);
    auto model = device.PrepareFromCache(graph, options);
    if (model.ok()) return CachedPreparation{*std::move(model), true};
    if (model.status().code() == Code::kCancelled) return model.status();
    // An entry that crashes its driver must not get a second chance.
    if (!options.deadline.passed()) RemoveEntry(directory, id);
  }

  const auto files = CreateEntryFiles(count);
  if (!files.ok()) return compile({});
  NND_ASSIGN(CachedPreparation compiled, compile(Lend(*files, info, own.id.key)));
  // Another version of the driver may have taken its place meanwhile.
  if (device.Describe().version == info.version) {
    Store(*files, client, own, *own_);
  }
  return compiled;
}

}  // namespace nnd::daemon
