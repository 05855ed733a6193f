#include "verdicts.h"

#include <cstdlib>
#include <fstream>

namespace nnd::ort {
namespace {

constexpr size_t kMostInMemory = 4096;
/// A key's file is chosen among this many, and replaces what was there.
constexpr size_t kFileCount = 1024;

std::filesystem::path CacheHome() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache == '/')
    return cache;
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::filesystem::path(home) / ".cache" : std::filesystem::path();
}

}  // namespace

Verdicts::Verdicts(const std::string& version, bool lasting)
    : salt_(std::hash<std::string>()(version)) {
  if (!lasting || CacheHome().empty()) return;
  folder_ = CacheHome() / "nnd-driver-onnxruntime";
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
}

// A file holds the problem on a line, the blamed operations, "end", and the key, which comes last
// so that a file that was cut short matches nothing.
std::optional<Verdict> Verdicts::Find(const std::string& model) const {
  const size_t key = KeyOf(model);
  const std::scoped_lock lock(mutex_);
  if (const auto found = recent_.find(key); found != recent_.end()) return found->second;
  if (folder_.empty()) return std::nullopt;
  std::ifstream file(FileOf(key));
  Verdict verdict;
  std::getline(file, verdict.problem);
  for (uint32_t index = 0; file >> index;) verdict.blamed.push_back(index);
  file.clear();
  std::string end;
  size_t stored = 0;
  if (file >> end >> stored && stored == key) return verdict;
  return std::nullopt;
}

void Verdicts::Add(const std::string& model, const Verdict& verdict) {
  const size_t key = KeyOf(model);
  const std::scoped_lock lock(mutex_);
  if (recent_.size() == kMostInMemory) recent_.clear();
  recent_[key] = verdict;
  if (folder_.empty()) return;
  std::ofstream file(FileOf(key));
  file << verdict.problem << '\n';
  for (const uint32_t index : verdict.blamed) file << index << ' ';
  file << "end " << key << '\n';
}

size_t Verdicts::KeyOf(const std::string& model) const {
  return std::hash<std::string>()(model) ^ salt_;
}

std::filesystem::path Verdicts::FileOf(size_t key) const {
  return folder_ / std::to_string(key % kFileCount);
}

}  // namespace nnd::ort
