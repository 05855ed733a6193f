#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace nnd {

/// Objects that are costly to make, kept between uses. The last one put is taken first, being the
/// likeliest to be in a cache. Not thread-safe: its owner has the lock that suits it.
template <typename T>
class IdleList {
 public:
  IdleList() = default;
  explicit IdleList(size_t max_size) : max_size_(max_size) {}

  /// One for which `fits` holds, if there is any.
  template <typename Predicate>
  std::optional<T> Take(Predicate fits) {
    const auto found = std::find_if(items_.rbegin(), items_.rend(), fits);
    if (found == items_.rend()) return std::nullopt;
    std::optional<T> item = std::move(*found);
    items_.erase(found.base() - 1);
    return item;
  }
  std::optional<T> Take() {
    return Take([](const T& /*item*/) { return true; });
  }
  std::vector<T> TakeAll() { return std::exchange(items_, {}); }

  /// If the list is full, `item` is left as it is, so that it is not destroyed under a lock.
  void Put(T&& item) {
    if (items_.size() < max_size_) items_.push_back(std::move(item));
  }

  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  size_t max_size_ = SIZE_MAX;
  std::vector<T> items_;
};

}  // namespace nnd
