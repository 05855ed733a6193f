#include "cpu_backend/tuned/gemm/weights.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <tuple>

#include "cpu_backend/tuned/simd/vector_kernels.h"

namespace nnd::tuned::gemm {
namespace {

/// Finds buffers by a sample of their contents. Thread-safe.
class WeightRegistry {
 public:
  /// Never destroyed: models may outlive static destructors.
  static WeightRegistry& Process() {
    static auto* const kRegistry = new WeightRegistry;
    return *kRegistry;
  }

  std::shared_ptr<const Buffer> Share(Buffer weights, uint32_t uid) {
    const Key key{uid, weights.size(), Sample(weights)};
    for (std::shared_ptr<const Buffer>& other : Candidates(key)) {
      if (other != nullptr && std::memcmp(other->data(), weights.data(), weights.size()) == 0) {
        return std::move(other);
      }
    }
    auto entry = std::make_shared<Entry>(std::move(weights));
    const std::shared_ptr<const Buffer> shared(entry, &entry->weights);
    const std::lock_guard lock(mutex_);
    entry->place = buffers_.emplace_hint(buffers_.lower_bound(key), key, shared);
    return shared;
  }

 private:
  using Key = std::tuple<uint32_t, size_t, uint64_t>;
  using Map = std::multimap<Key, std::weak_ptr<const Buffer>>;

  struct Entry {
    explicit Entry(Buffer buffer) : weights(std::move(buffer)) {}
    ~Entry() {
      const std::lock_guard lock(Process().mutex_);
      if (place) Process().buffers_.erase(*place);
    }
    Buffer weights;
    std::optional<Map::iterator> place;
  };

  static uint64_t Sample(const Buffer& weights) {
    constexpr size_t kSamples = 61;
    const size_t words = weights.size() / sizeof(uint32_t);
    uint64_t hash = 0;
    for (size_t i = 0; i < kSamples; ++i) {
      hash = (hash ^ weights.as<uint32_t>()[i * words / kSamples]) * 0x100000001b3;
    }
    return hash;
  }

  /// The newest few, so that many similar layers take no quadratic time. The caller may hold the
  /// last reference to one, so it must drop them without the lock.
  std::vector<std::shared_ptr<const Buffer>> Candidates(const Key& key) {
    constexpr size_t kMaxCandidates = 8;
    std::vector<std::shared_ptr<const Buffer>> found;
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

int64_t CoreCacheBytes() {
  static const int64_t kBytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
  return kBytes;
}

PanelSet::PanelSet(const Kernels& kernels, int64_t groups, int64_t columns, int64_t rows,
                   int64_t depth, int64_t max_vectors) {
  // The cache holds a panel, the next one, and the input.
  const int64_t fitting = CoreCacheBytes() / 3 / (depth * kernels.lanes * kWordBytes);
  const int64_t vectors = DivideUp(columns, kernels.lanes);
  const int64_t count = DivideUp(
      vectors, std::min({std::max<int64_t>(fitting, 2), kernels.max_panel_vectors, max_vectors}));
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t begin = vectors * i / count * kernels.lanes;
      const int64_t end = vectors * (i + 1) / count * kernels.lanes;
      panels.push_back(
          {group * columns + begin, std::min(end, columns) - begin, end - begin, size_bytes});
      size_bytes += rows * (end - begin) * kWordBytes;
      widest_row_words = std::max(widest_row_words, end - begin);
    }
  }
}

void CopyWords(Isa isa, const void* from, int64_t rows, int64_t columns, int64_t row_stride,
               int64_t column_stride, void* to, int64_t row_words) {
  const Plane plane{rows, columns, row_stride, column_stride, row_words, 1};
  VectorKernelsFor(isa).copy_plane(plane, kWordBytes)(plane, static_cast<const std::byte*>(from),
                                                      static_cast<std::byte*>(to));
}

std::shared_ptr<const Buffer> ShareWeights(Buffer weights, const Target& target) {
  return WeightRegistry::Process().Share(std::move(weights), target.uid);
}

}  // namespace nnd::tuned::gemm
