// The server's side of a session: everything that one caller owns.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "core/base/errors.h"
#include "core/graph/operand_size.h"
#include "core/ipc/codec.h"
#include "core/ipc/server/quota.h"
#include "core/ipc/socket.h"
#include "core/memory/pool.h"
#include "nnd/device.h"

namespace nnd::ipc {

struct ServedPool {
  static constexpr std::string_view kNoun = "pool";
  Claim claim;
  std::shared_ptr<Pool> pool;
  bool staging = false;
};

/// A fence, a cache file or a cache directory. It may be any kind of descriptor.
struct ServedDescriptor {
  static constexpr std::string_view kNoun = "descriptor";
  Claim claim;
  UniqueFd fd;
};

struct ServedModel {
  static constexpr std::string_view kNoun = "model";
  Claim claim;  ///< Of Allowance::models.
  /// Validated. Requests are checked against it.
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<PreparedModel> prepared;
  /// Those of the device, which give the sizes of extension tensors.
  std::vector<Extension> extensions;
  /// If not, a request's fences have opened by the time that `prepared` sees it.
  bool takes_fences = false;
  /// Whether `prepared` brackets its own access to dma-bufs. If not, all of Execute is bracketed.
  bool brackets_dma_bufs = false;

  /// 0 if that of the type is not known.
  uint64_t BytesPerElement(const Operand& operand) const {
    return nnd::BytesPerElement(*graph, operand.type, extensions);
  }
};

struct ServedBuffer;
class ServedMailbox;

/// Thread-safe. Work that is using an object shares ownership of it.
class Session final : public PoolFinder {
 public:
  using Object = std::variant<std::shared_ptr<ServedPool>, std::shared_ptr<ServedDescriptor>,
                              std::shared_ptr<ServedModel>, std::shared_ptr<ServedBuffer>,
                              std::shared_ptr<ServedMailbox>>;

  Session(uint64_t number, Peer peer, Allowance allowance)
      : number_(number), peer_(std::move(peer)), allowance_(std::move(allowance)) {}

  /// Counts from 1 since the server started.
  uint64_t number() const { return number_; }
  const Peer& peer() const { return peer_; }
  const Allowance& allowance() const { return allowance_; }
  bool closed() const { return closed_.load(std::memory_order_relaxed); }

  /// Gives the object an id of the server's choosing.
  Result<uint64_t> Add(Object object);
  /// Under an id of the caller's choosing.
  Status Insert(uint64_t id, Object object);
  /// Unknown ids are ignored.
  void Release(uint64_t id);
  /// Releases everything, and takes nothing more.
  void Close();

  /// Fails with kBadData unless the session has a T under `id`.
  template <typename T>
  Result<std::shared_ptr<T>> Find(uint64_t id) const {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(id);
    if (found == objects_.end() || !std::holds_alternative<std::shared_ptr<T>>(found->second)) {
      return Missing(T::kNoun, id);
    }
    return std::get<std::shared_ptr<T>>(found->second);
  }
  Result<std::shared_ptr<const Pool>> FindPool(uint64_t id) const override;

  /// By ascending id.
  std::vector<std::pair<uint64_t, std::shared_ptr<ServedModel>>> Models() const;

 private:
  Status Missing(std::string_view noun, uint64_t id) const;

  const uint64_t number_;
  const Peer peer_;
  const Allowance allowance_;
  std::atomic<bool> closed_ = false;
  std::atomic<uint64_t> next_id_ = 2;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Object> objects_;
};

}  // namespace nnd::ipc
