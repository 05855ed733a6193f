#include "cpu_backend/tuned/runtime/arena.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "core/buffer.h"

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

}  // namespace

uint64_t PlanArena(std::span<ArenaBlock> blocks) {
  // (step, whether it ends, block): within a step, everything begins before anything ends.
  std::vector<std::tuple<uint32_t, bool, size_t>> events;
  for (size_t index = 0; index < blocks.size(); ++index) {
    const ArenaBlock& block = blocks[index];
    if (block.size_bytes == 0 || block.first > block.last) continue;
    events.emplace_back(block.first, false, index);
    events.emplace_back(block.last, true, index);
  }
  std::sort(events.begin(), events.end());
  Gaps gaps;
  uint64_t peak = 0;
  for (const auto& [step, ends, index] : events) {
    ArenaBlock& block = blocks[index];
    if (std::max(block.size_bytes, peak) >= kImpossibleBytes) return kImpossibleBytes;
    const uint64_t size = RoundUp(block.size_bytes, kTensorAlignment);
    if (ends) {
      gaps.Return(block.offset, size);
    } else {
      block.offset = gaps.Take(size);
      peak = std::max(peak, gaps.top());
    }
  }
  return peak;
}

}  // namespace nnd::tuned
