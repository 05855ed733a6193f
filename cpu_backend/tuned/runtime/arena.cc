#include "cpu_backend/tuned/runtime/arena.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "core/memory/buffer.h"

namespace nnd::tuned {
namespace {

/// A best-fit allocator over an endless range.
class Gaps {
 public:
  uint64_t Take(uint64_t size) {
    const auto fit = by_size_.lower_bound({size, 0});
    if (fit == by_size_.end()) return std::exchange(top_, top_ + size);
    const auto [gap_size, offset] = *fit;
    Erase(by_offset_.find(offset));
    if (gap_size > size) Insert(offset + size, gap_size - size);
    return offset;
  }

  void Return(uint64_t offset, uint64_t size) {
    if (const auto after = by_offset_.find(offset + size); after != by_offset_.end()) {
      size += after->second;
      Erase(after);
    }
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        size += before->second;
        Erase(before);
      }
    }
    if (offset + size == top_) {
      top_ = offset;
    } else {
      Insert(offset, size);
    }
  }

  uint64_t top() const { return top_; }

 private:
  void Insert(uint64_t offset, uint64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  void Erase(std::map<uint64_t, uint64_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  std::map<uint64_t, uint64_t> by_offset_;
  std::set<std::pair<uint64_t, uint64_t>> by_size_;
  uint64_t top_ = 0;
};

/// Gives a range again only for the size that it first had.
class Shelves {
 public:
  uint64_t Take(uint64_t size) {
    std::vector<uint64_t>& shelf = free_[size];
    if (shelf.empty()) return std::exchange(top_, top_ + size);
    const uint64_t offset = shelf.back();
    shelf.pop_back();
    return offset;
  }
  void Return(uint64_t offset, uint64_t size) { free_[size].push_back(offset); }
  uint64_t top() const { return top_; }

 private:
  std::map<uint64_t, std::vector<uint64_t>> free_;
  uint64_t top_ = 0;
};

template <typename Allocator>
uint64_t Plan(std::span<ArenaBlock> blocks) {
  // (kernel, whether it ends, block): within a kernel, everything begins before anything ends.
  std::vector<std::tuple<uint32_t, bool, size_t>> events;
  for (size_t index = 0; index < blocks.size(); ++index) {
    const ArenaBlock& block = blocks[index];
    if (block.size_bytes == 0 || block.first > block.last) continue;
    events.emplace_back(block.first, false, index);
    events.emplace_back(block.last, true, index);
  }
  std::sort(events.begin(), events.end());
  Allocator allocator;
  uint64_t peak = 0;
  for (const auto& [kernel, ends, index] : events) {
    ArenaBlock& block = blocks[index];
    if (std::max(block.size_bytes, peak) >= kImpossibleBytes) return kImpossibleBytes;
    const uint64_t size = RoundUp(block.size_bytes, kTensorAlignment);
    if (ends) {
      allocator.Return(block.offset, size);
    } else {
      block.offset = allocator.Take(size);
      peak = std::max(peak, allocator.top());
    }
  }
  return peak;
}

}  // namespace

uint64_t PlanArena(std::span<ArenaBlock> blocks, int threads) {
  constexpr uint64_t kMaxExtraBytes = 16 << 20;
  const uint64_t packed = Plan<Gaps>(blocks);
  if (threads == 1) return packed;
  const uint64_t shelved = Plan<Shelves>(blocks);
  return shelved <= packed + kMaxExtraBytes ? shelved : Plan<Gaps>(blocks);
}

}  // namespace nnd::tuned
