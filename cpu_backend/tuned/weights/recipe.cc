#include "cpu_backend/tuned/weights/recipe.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "core/memory/buffer.h"

namespace nnd::tuned {

/// Listed for as long as anybody uses its value.
struct Recipe::Product : std::enable_shared_from_this<Product> {
  struct Index {
    std::mutex mutex;
    std::unordered_map<std::string_view, const Product*> by_text;
  };
  /// Never destroyed: models may outlive static destructors.
  static Index& All() {
    static auto* const kIndex = new Index;
    return *kIndex;
  }

  Product(Recipe made_by, std::shared_ptr<const void> made, Reservation for_text)
      : recipe(std::move(made_by)), value(std::move(made)), charge(std::move(for_text)) {}
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  ~Product() {
    const std::scoped_lock lock(All().mutex);
    const auto found = All().by_text.find(recipe.text_);
    if (found != All().by_text.end() && found->second == this) All().by_text.erase(found);
  }

  const Recipe recipe;
  const std::shared_ptr<const void> value;
  const Reservation charge;
};

Recipe::Recipe(std::span<const Bytes> sources) {
  Append(sources.size());
  for (const Bytes& source : sources) {
    Append(reinterpret_cast<uintptr_t>(source.data()));
    Append(source.size());
    owners_.emplace_back(source.owner());
  }
}

std::shared_ptr<const void> Recipe::Find() const {
  Product::Index& index = Product::All();
  const std::scoped_lock lock(index.mutex);
  const auto found = index.by_text.find(text_);
  if (found == index.by_text.end()) return nullptr;
  const Product& product = *found->second;
  // Other bytes may since have been put where its sources lay.
  const auto gone = [](const std::weak_ptr<const void>& owner) { return owner.expired(); };
  if (std::ranges::any_of(product.recipe.owners_, gone)) return nullptr;
  std::shared_ptr<const Product> held = product.weak_from_this().lock();
  if (held == nullptr) return nullptr;
  return {std::move(held), product.value.get()};
}

Result<std::shared_ptr<const void>> Recipe::Remember(std::shared_ptr<const void> value,
                                                     const Target& target) && {
  NND_ASSIGN(Reservation charge, Reservation::Make(target.account, text_.size(), "packed weights"));
  text_.shrink_to_fit();
  const auto product =
      std::make_shared<const Product>(std::move(*this), std::move(value), std::move(charge));
  Product::Index& index = Product::All();
  const std::scoped_lock lock(index.mutex);
  index.by_text.erase(product->recipe.text_);
  index.by_text.emplace(product->recipe.text_, product.get());
  return std::shared_ptr<const void>(product, product->value.get());
}

}  // namespace nnd::tuned
