// Device memory in a session: where it may be bound, and whether it holds anything.
#pragma once

#include <mutex>
#include <optional>

#include "core/ipc/server/endpoint.h"

namespace nnd::ipc {

struct ServedBuffer {
  static constexpr std::string_view kNoun = "buffer";
  static constexpr size_t kMaxRoles = 4096;

  bool HasRole(uint64_t model, bool is_input, size_t index) const;
  /// The shape of the tensor that it holds, or none until it has been written.
  std::optional<Shape> contents() const;
  void set_contents(std::optional<Shape> shape);

  Claim claim;
  Reservation reservation;
  std::vector<WireBufferRole> roles;
  /// Declared before `buffer`, which may refer to them.
  std::vector<std::shared_ptr<PreparedModel>> models;
  std::shared_ptr<DeviceBuffer> buffer;
  /// What is known of every tensor that it can hold.
  Shape shape;
  uint64_t element_bytes = 0;

 private:
  mutable std::mutex mutex_;
  std::optional<Shape> contents_;
};

/// `declared`, with its unknown parts taken from `given`. Fails if they disagree, or if the result
/// is past the limits of a shape.
Status MergeShapes(const Shape& declared, const Shape& given, Shape& merged);

/// Session.Allocate and Session.Copy.
Result<AllocateReply> AllocateBuffer(Session& session, const AllocateRequest& request,
                                     const decltype(EndpointOptions::allocate)& allocate);
Result<Empty> CopyBuffer(Call& call, const CopyRequest& request);

}  // namespace nnd::ipc
