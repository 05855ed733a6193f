#include "daemon/cache/cache_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <vector>

#include "core/memory/buffer.h"

namespace nnd::daemon {
namespace {

namespace fs = std::filesystem;

uint64_t BytesOnDisk(uint64_t size_bytes) { return RoundUp(size_bytes, 4096); }

/// Empty if `folder` cannot be read.
std::vector<fs::path> List(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

struct StoredFile {
  std::pair<time_t, long> last_use;
  uint64_t size_bytes;
  fs::path path;
};

struct UserFiles {
  uint64_t total_bytes = 0;
  std::vector<StoredFile> files;  // The most recently used first.
};

/// Counts temporary files too, so those that a crash leaves behind are evicted in their turn.
UserFiles Survey(const fs::path& folder) {
  UserFiles user;
  for (fs::path& path : List(folder)) {
    struct stat file{};
    if (lstat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
    const uint64_t size_bytes = BytesOnDisk(static_cast<uint64_t>(file.st_size));
    user.files.push_back(
        {{file.st_mtim.tv_sec, file.st_mtim.tv_nsec}, size_bytes, std::move(path)});
    user.total_bytes += size_bytes;
  }
  std::ranges::sort(user.files, std::greater(), &StoredFile::last_use);
  return user;
}

/// Replaces `secret` with the one at `path`, or else stores it there.
void ShareSecret(const std::string& path, Digest& secret) {
  constexpr auto kSize = static_cast<ssize_t>(sizeof secret);
  Digest stored{};
  const UniqueFd in(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  if (in.valid() && read(in.get(), stored.data(), kSize) == kSize && stored != Digest{}) {
    secret = stored;
    return;
  }
  const UniqueFd out(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (out.valid() && write(out.get(), secret.data(), kSize) != kSize) unlink(path.c_str());
}

}  // namespace

CacheDirectory::CacheDirectory(std::string path, uint64_t max_bytes)
    : path_(std::move(path)), max_bytes_(max_bytes) {
  if (path_.empty()) return;
  std::error_code ignored;
  fs::create_directories(fs::path(path_).parent_path(), ignored);
  mkdir(path_.c_str(), 0700);
  ShareSecret(path_ + "/secret", secret_);
  Trim();
}

UniqueFd CacheDirectory::Open(uint32_t uid) const {
  if (path_.empty() || max_bytes_ == 0) return {};
  const std::string folder = path_ + "/" + std::to_string(uid);
  // Somebody may have emptied the cache since the daemon started.
  mkdir(path_.c_str(), 0700);
  mkdir(folder.c_str(), 0700);
  return UniqueFd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW));
}

void CacheDirectory::Added(uint64_t size_bytes) {
  const std::scoped_lock lock(mutex_);
  used_bytes_ += BytesOnDisk(size_bytes);
  if (used_bytes_ > max_bytes_) Trim();
}

void CacheDirectory::Trim() {
  std::vector<UserFiles> users;
  used_bytes_ = 0;
  for (const fs::path& folder : List(path_)) {
    used_bytes_ += users.emplace_back(Survey(folder)).total_bytes;
  }
  if (used_bytes_ <= max_bytes_) return;
  // Leave some room, or a full cache would be surveyed for every new entry. That room is not worth
  // a user's last entry.
  while (used_bytes_ > max_bytes_ - max_bytes_ / 8) {
    UserFiles& user = *std::ranges::max_element(users, {}, &UserFiles::total_bytes);
    if (used_bytes_ <= max_bytes_ && user.files.size() == 1) break;
    const StoredFile& oldest = user.files.back();
    unlink(oldest.path.c_str());
    user.total_bytes -= oldest.size_bytes;
    used_bytes_ -= oldest.size_bytes;
    user.files.pop_back();
  }
}

}  // namespace nnd::daemon
