#include "core/ipc/server/served_buffer.h"

#include <algorithm>

#include "core/graph/operand_size.h"
#include "core/memory/dma_buf_access.h"

namespace nnd::ipc {
namespace {

Result<const Operand*> OperandOf(const ServedModel& model, const WireBufferRole& role) {
  const Subgraph& main = model.graph->main();
  const std::vector<uint32_t>& indices = role.is_input ? main.inputs : main.outputs;
  if (role.index >= indices.size()) {
    return BadData("a role names {} {}, but the model has {}", role.is_input ? "input" : "output",
                   role.index, indices.size());
  }
  if (!(role.frequency > 0 && role.frequency <= 1)) {
    return BadData("a role has the frequency {}, expected one in (0, 1]", role.frequency);
  }
  return &main.operands[indices[role.index]];
}

Status CheckLength(const ServedBuffer& buffer, const Shape& shape, const Pool& pool) {
  const uint64_t expected = TensorBytes(buffer.element_bytes, shape).value_or(kImpossibleBytes);
  if (pool.size() == expected) return {};
  return BadData("the memory holds {} bytes, but a tensor of shape {} takes {}", pool.size(),
                 ToString(shape), expected);
}

Status CopyInto(ServedBuffer& buffer, const Pool& pool, const Shape& given) {
  buffer.set_contents(std::nullopt);
  Shape shape;
  NND_TRY(MergeShapes(buffer.shape, given, shape));
  if (!shape.known()) return BadData("the shape {} is not fully known", ToString(shape));
  NND_TRY(CheckLength(buffer, shape, pool));
  NND_TRY(buffer.buffer->CopyFrom({pool.data(), pool.size()}, shape));
  buffer.set_contents(shape);
  return {};
}

Status CopyOutOf(const ServedBuffer& buffer, const Pool& pool) {
  const std::optional<Shape> shape = buffer.contents();
  if (!shape) return BadData("the device memory has not been written");
  if (pool.access() != Access::kReadWrite) return BadData("the destination is read-only");
  NND_TRY(CheckLength(buffer, *shape, pool));
  return buffer.buffer->CopyTo({pool.data(), pool.size()});
}

}  // namespace

bool ServedBuffer::HasRole(uint64_t model, bool is_input, size_t index) const {
  return std::ranges::any_of(roles, [&](const WireBufferRole& role) {
    return role.model == model && role.is_input == is_input && role.index == index;
  });
}

std::optional<Shape> ServedBuffer::contents() const {
  const std::scoped_lock lock(mutex_);
  return contents_;
}

void ServedBuffer::set_contents(std::optional<Shape> written) {
  const std::scoped_lock lock(mutex_);
  contents_ = written;
}

Status MergeShapes(const Shape& declared, const Shape& given, Shape& merged) {
  if (!declared.CompatibleWith(given)) {
    return BadData("its shape is {}, expected {}", ToString(given), ToString(declared));
  }
  if (declared.known()) {
    merged = declared;
    return {};
  }
  merged = declared.FilledFrom(given);
  return Shape::Checked(merged.dims()).status();
}

Result<AllocateReply> AllocateBuffer(Session& session, const AllocateRequest& request,
                                     const decltype(EndpointOptions::allocate)& allocate) {
  if (request.roles.empty() || request.roles.size() > ServedBuffer::kMaxRoles) {
    return BadData("a buffer has {} roles, expected 1 to {}", request.roles.size(),
                   ServedBuffer::kMaxRoles);
  }
  auto served = std::make_shared<ServedBuffer>();
  NND_ASSIGN(served->claim, Claim::Make(session.allowance().descriptors));
  served->roles = request.roles;
  served->shape = request.shape;
  Operand like;
  std::vector<BufferRole> roles;
  for (const WireBufferRole& role : request.roles) {
    NND_ASSIGN(const auto model, session.Find<ServedModel>(role.model));
    NND_ASSIGN(const Operand* operand, OperandOf(*model, role));
    if (roles.empty()) {
      like = *operand;
      served->element_bytes = model->BytesPerElement(like);
    } else if (operand->type != like.type || operand->quantization != like.quantization) {
      return BadData("a buffer's roles differ in type or quantization");
    }
    NND_TRY(MergeShapes(operand->shape, Shape(served->shape), served->shape).Within("a buffer"));
    roles.push_back({model->prepared.get(), role.is_input, role.index, role.frequency});
    served->models.push_back(model->prepared);
  }
  if (served->element_bytes == 0) return Unsupported("the size of {} is unknown", Name(like.type));
  like.shape = served->shape;
  if (like.shape.known()) {
    const uint64_t bytes =
        TensorBytes(served->element_bytes, like.shape).value_or(kImpossibleBytes);
    NND_ASSIGN(served->reservation,
               Reservation::Make(session.allowance().memory, bytes, "device memory"));
  }
  NND_ASSIGN(served->buffer, allocate(like, roles));
  if (!served->buffer) return OpFailed("the device returned no buffer");
  NND_ASSIGN(const uint64_t id, session.Add(std::move(served)));
  return AllocateReply{id};
}

Result<Empty> CopyBuffer(Call& call, const CopyRequest& request) {
  NND_ASSIGN(const auto buffer, call.session().Find<ServedBuffer>(request.buffer));
  NND_ASSIGN(const auto pool, call.session().FindPool(request.pool));
  DmaBufAccess access;
  access.Add(pool.get(), request.to_buffer ? Access::kRead : pool->access());
  NND_TRY(access.Begin({}, &call));
  NND_TRY(request.to_buffer ? CopyInto(*buffer, *pool, request.shape) : CopyOutOf(*buffer, *pool));
  NND_TRY(access.End());
  return Empty{};
}

}  // namespace nnd::ipc
