// Finds what was made from constants before, without making it again.
#pragma once

#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "cpu_backend/tuned/options.h"

namespace nnd::tuned {

/// Some constants, known by where they lie, and the steps that make something of them. It does not
/// keep the constants alive, and equals no other recipe once one of them has gone.
class Recipe {
 public:
  Recipe() = default;
  explicit Recipe(std::span<const Bytes> sources);

  /// `parameters` are numbers, structs of them without padding, or arrays of either. They must be
  /// all that the step depends on.
  Recipe Then(std::string_view step, const auto&... parameters) const {
    Recipe next = *this;
    next.Append(step);
    (next.Append(parameters), ...);
    return next;
  }

  /// Returns what an equal recipe of `target.uid` made, if that is still in use, or else calls
  /// `make`. Thread-safe. Requires: the last step always makes a `T`.
  template <typename T>
  Result<std::shared_ptr<const T>> FindOrMake(
      const Target& target, const std::function<Result<std::shared_ptr<const T>>()>& make) && {
    Append(target.uid);
    std::shared_ptr<const void> product = Find();
    if (product == nullptr) {
      NND_ASSIGN(product, make());
      NND_ASSIGN(product, std::move(*this).Remember(std::move(product), target));
    }
    return std::static_pointer_cast<const T>(product);
  }

 private:
  struct Product;

  template <typename T>
  void Append(const T& parameter) {
    if constexpr (std::ranges::contiguous_range<T>) {
      Append(std::ranges::size(parameter));
      AppendAll(std::ranges::data(parameter), std::ranges::size(parameter));
    } else {
      AppendAll(&parameter, 1);
    }
  }
  template <typename T>
  void AppendAll(const T* values, size_t count) {
    static_assert(std::is_floating_point_v<T> || std::has_unique_object_representations_v<T>);
    static_assert(!std::is_pointer_v<T>);
    text_.append(reinterpret_cast<const char*>(values), count * sizeof(T));
  }

  std::shared_ptr<const void> Find() const;
  Result<std::shared_ptr<const void>> Remember(std::shared_ptr<const void> value,
                                               const Target& target) &&;

  std::string text_;
  std::vector<std::weak_ptr<const void>> owners_;  // Of the sources.
};

}  // namespace nnd::tuned
