#include "daemon/drivers/staging.h"

#include <algorithm>

namespace nnd::daemon {
namespace {

bool IsPrivate(const Argument& argument) {
  return !argument.omitted && argument.device_buffer == nullptr && argument.pool == nullptr;
}

}  // namespace

bool Staging::NeededFor(const Request& request) {
  return std::ranges::any_of(request.inputs, IsPrivate) ||
         std::ranges::any_of(request.outputs, IsPrivate);
}

Result<Request> Staging::Stage(const Request& request, uint32_t alignment_bytes,
                               const std::shared_ptr<MemoryAccount>& account) {
  arguments_.assign(request.inputs.begin(), request.inputs.end());
  arguments_.insert(arguments_.end(), request.outputs.begin(), request.outputs.end());
  const uint64_t stride = std::max<uint64_t>(alignment_bytes, kTensorAlignment);
  uint64_t total_bytes = kTensorTailBytes;
  for (const Argument& argument : arguments_) {
    if (IsPrivate(argument)) total_bytes += RoundUp(argument.size_bytes, stride);
  }
  if (!pool_ || pool_->size() < total_bytes) {
    pool_.reset();
    NND_ASSIGN(pool_, Pool::Create("nnd-driver-staging", total_bytes, account));
  }
  std::byte* next = pool_->data();
  for (size_t i = 0; i < arguments_.size(); ++i) {
    Argument& argument = arguments_[i];
    if (!IsPrivate(argument)) continue;
    if (i < request.inputs.size()) std::copy_n(argument.data, argument.size_bytes, next);
    argument.data = next;
    argument.pool = pool_.get();
    next += RoundUp(argument.size_bytes, stride);
  }
  Request staged = request;
  staged.inputs = std::span(arguments_).first(request.inputs.size());
  staged.outputs = std::span(arguments_).last(request.outputs.size());
  return staged;
}

void Staging::Deliver(const Request& request, size_t index, uint64_t size_bytes) const {
  const Argument& output = request.outputs[index];
  if (!IsPrivate(output)) return;
  std::copy_n(arguments_[request.inputs.size() + index].data, size_bytes, output.data);
}

}  // namespace nnd::daemon
