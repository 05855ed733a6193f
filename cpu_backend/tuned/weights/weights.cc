#include "cpu_backend/tuned/weights/weights.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "core/base/errors.h"

namespace nnd::tuned::gemm {
namespace {

/// Cuts whole pages off the front of a large mapping, or returns none. The caller unmaps them, so
/// no more than the rest of one huge page is ever held for nobody. Thread-safe.
std::span<std::byte> TakePages(size_t size_bytes) {
  constexpr size_t kMappingBytes = 64 << 20;
  static std::mutex mutex;
  static std::span<std::byte> left;
  const std::lock_guard lock(mutex);
  if (left.size() < size_bytes) {
    const std::span<std::byte> more =
        MapHugePages(std::max(size_bytes, kMappingBytes) + kHugePageBytes);
    if (more.empty()) return {};
    if (!left.empty()) munmap(left.data(), left.size());
    left = more;
  }
  return std::exchange(left, left.subspan(size_bytes)).first(size_bytes);
}

/// Finds buffers by a sample of their contents. Thread-safe.
class WeightRegistry {
 public:
  /// Never destroyed: models may outlive static destructors.
  static WeightRegistry& Process() {
    static auto* const kRegistry = new WeightRegistry;
    return *kRegistry;
  }

  std::shared_ptr<const Weights> Share(Weights weights, uint32_t uid) {
    const Key key{uid, weights.size(), Sample(weights)};
    for (std::shared_ptr<const Weights>& other : Candidates(key)) {
      if (other != nullptr && std::memcmp(other->data(), weights.data(), weights.size()) == 0) {
        return std::move(other);
      }
    }
    auto entry = std::make_shared<Entry>(std::move(weights));
    const std::shared_ptr<const Weights> shared(entry, &entry->weights);
    const std::lock_guard lock(mutex_);
    entry->place = buffers_.emplace_hint(buffers_.lower_bound(key), key, shared);
    return shared;
  }

 private:
  using Key = std::tuple<uint32_t, size_t, uint64_t>;
  using Map = std::multimap<Key, std::weak_ptr<const Weights>>;

  struct Entry {
    explicit Entry(Weights buffer) : weights(std::move(buffer)) {}
    ~Entry() {
      const std::lock_guard lock(Process().mutex_);
      if (place) Process().buffers_.erase(*place);
    }
    Weights weights;
    std::optional<Map::iterator> place;
  };

  static uint64_t Sample(const Weights& weights) {
    constexpr size_t kSamples = 61;
    const size_t words = weights.size() / sizeof(uint32_t);
    uint64_t hash = 0;
    for (size_t i = 0; i < kSamples; ++i) {
      hash = (hash ^ reinterpret_cast<const uint32_t*>(weights.data())[i * words / kSamples]) *
             0x100000001b3;
    }
    return hash;
  }

  /// The newest few, so that many similar layers take no quadratic time. The caller may hold the
  /// last reference to one, so it must drop them without the lock.
  std::vector<std::shared_ptr<const Weights>> Candidates(const Key& key) {
    constexpr size_t kMaxCandidates = 8;
    std::vector<std::shared_ptr<const Weights>> found;
    found.reserve(kMaxCandidates);
    const std::lock_guard lock(mutex_);
    for (auto [at, end] = buffers_.equal_range(key); at != end && found.size() < kMaxCandidates;) {
      found.push_back((at++)->second.lock());
    }
    return found;
  }

  std::mutex mutex_;
  Map buffers_;
};

}  // namespace

Result<Weights> Weights::Allocate(uint64_t size_bytes, const Target& target) {
  constexpr uint64_t kMinMappedBytes = 64 << 10;
  Weights weights;
  NND_ASSIGN(weights.buffer_, PagedBuffer::Allocate(size_bytes, kMinMappedBytes, TakePages,
                                                    target.account, "packed weights"));
  return weights;
}

std::shared_ptr<const Weights> Weights::Share(const Target& target) && {
  return WeightRegistry::Process().Share(std::move(*this), target.uid);
}

}  // namespace nnd::tuned::gemm
