#include "client_lib/runner/past_store.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"
#include "core/ipc/caller/fork.h"
#include "core/memory/buffer.h"

namespace nnd {
namespace {

/// Room grows by half, in whole multiples of this. Pages that are never touched cost nothing.
constexpr int64_t kRoomStep = 256;

int64_t RoomFor(int64_t length) {
  return static_cast<int64_t>(RoundUp(length + length / 2, kRoomStep));
}

uint64_t BytesOf(const PastLayout::Tensor& tensor, const Shape& shape) {
  return tensor.element_bytes * static_cast<uint64_t>(shape.elements());
}

MemoryRegion Fitted(MemoryRegion place, uint64_t size_bytes) {
  place.size_bytes = size_bytes;
  return place;
}

std::byte* StartOf(const MemoryRegion& place) { return place.memory.bytes().data() + place.offset; }

}  // namespace

void PastStore::Reset() {
  now_.reset();
  next_.reset();
  length_ = 0;
  begun_ = false;
}

Status PastStore::Truncate(uint64_t length) {
  if (std::cmp_greater(length, length_))
    return BadData("the state cannot be cut to {}, as its length is {}", length, length_);
  if (std::cmp_equal(length, length_)) return {};
  for (size_t i = 0; !layout_.in_place && i < layout_.tensors.size(); ++i) {
    const PastLayout::Tensor& tensor = layout_.tensors[i];
    if (tensor.length_axis && now_->shapes[i][*tensor.length_axis] == length_) continue;
    return BadState("the state cannot be cut, as '{}' does not keep each of its {} positions",
                    tensor.name, length_);
  }
  if (!layout_.in_place) NND_TRY(Move(length));
  length_ = static_cast<int64_t>(length);
  for (int32_t& held : held_) held = std::min(held, static_cast<int32_t>(length));
  return {};
}

Result<PastStore::Area> PastStore::Allocate(std::vector<Shape> shapes) const {
  std::vector<uint64_t> offsets{0};
  for (size_t i = 0; i < shapes.size(); ++i) {
    NND_TRY(Shape::Checked(shapes[i].dims()).status().Within(layout_.tensors[i].name));
    const uint64_t size_bytes =
        RoundUp(BytesOf(layout_.tensors[i], shapes[i]) + 1, kTensorAlignment);
    uint64_t end = 0;
    if (__builtin_add_overflow(offsets.back(), size_bytes, &end))
      return Fail(Code::kOutOfMemory, "the state is too large");
    offsets.push_back(end);
  }
  NND_ASSIGN(const Memory memory, Memory::Allocate(offsets.back()));
  Area area{.shapes = std::move(shapes)};
  for (size_t i = 0; i < area.shapes.size(); ++i)
    area.places.push_back({memory, offsets[i], offsets[i + 1] - offsets[i]});
  return area;
}

Status PastStore::Move(std::optional<int64_t> room) {
  std::vector<Shape> shapes = now_->shapes;
  for (size_t i = 0; room && i < shapes.size(); ++i)
    shapes[i][*layout_.tensors[i].length_axis] = *room;
  NND_ASSIGN(Area area, Allocate(std::move(shapes)));
  for (size_t i = 0; i < area.shapes.size(); ++i) {
    const PastLayout::Tensor& tensor = layout_.tensors[i];
    const Shape& from = now_->shapes[i];
    const Shape& to = area.shapes[i];
    const size_t axis = tensor.length_axis.value_or(0);
    const int64_t step =
        from.elements(axis + 1, from.rank()) * static_cast<int64_t>(tensor.element_bytes);
    const int64_t kept = layout_.in_place ? length_ : to[axis];
    for (int64_t row = 0; row < from.elements(0, axis); ++row) {
      std::copy_n(StartOf(now_->places[i]) + row * from[axis] * step, kept * step,
                  StartOf(area.places[i]) + row * to[axis] * step);
    }
  }
  now_ = std::move(area);
  next_.reset();
  fork_generation_ = ipc::ForkGeneration();
  shared_ = bound_ = false;
  return {};
}

Status PastStore::Begin(int64_t batch) {
  std::vector<Shape> shapes;
  for (const PastLayout::Tensor& tensor : layout_.tensors) {
    Shape& shape = shapes.emplace_back(tensor.shape);
    if (tensor.batch_axis) shape[*tensor.batch_axis] = batch;
    if (tensor.length_axis) shape[*tensor.length_axis] = layout_.in_place ? kRoomStep : 0;
  }
  NND_ASSIGN(now_, Allocate(std::move(shapes)));
  if (layout_.in_place) held_ = lengths_ = std::vector<int32_t>(now_->shapes[0][0]);
  fork_generation_ = ipc::ForkGeneration();
  shared_ = bound_ = false;
  return {};
}

Status PastStore::Bind(int64_t batch) {
  if (layout_.tensors.empty()) return {};
  if (!now_) NND_TRY(Begin(batch));
  if (shared_ || fork_generation_ != ipc::ForkGeneration()) NND_TRY(Move(std::nullopt));
  if (bound_) return {};
  if (!layout_.in_place && !next_) {
    NND_ASSIGN(next_, Allocate(now_->shapes));
  }
  const size_t count = layout_.tensors.size();
  for (size_t i = 0; i < count; ++i) {
    const MemoryRegion input =
        Fitted(now_->places[i], BytesOf(layout_.tensors[i], now_->shapes[i]));
    NND_TRY(execution_.SetInput(layout_.first_input + i, input, now_->shapes[i]));
    NND_TRY(execution_.SetOutput(layout_.first_output + i,
                                 layout_.in_place ? input : next_->places[i]));
  }
  if (layout_.in_place) {
    NND_TRY(execution_.SetInput(layout_.first_input + count, std::as_bytes(std::span(held_)),
                                {std::ssize(held_)}));
    NND_TRY(execution_.SetOutput(layout_.first_output + count,
                                 std::as_writable_bytes(std::span(lengths_))));
  }
  bound_ = true;
  return {};
}

Result<bool> PastStore::Grow() {
  const auto outputs =
      execution_.output_shapes().subspan(layout_.first_output, layout_.tensors.size());
  if (std::ranges::all_of(outputs, &OutputShape::sufficient)) return false;
  std::vector<Shape> shapes;
  for (const OutputShape& output : outputs) {
    const size_t i = shapes.size();
    // A run that stopped early may not know the shape.
    Shape& shape = shapes.emplace_back(output.shape.known() &&
                                               output.shape.CompatibleWith(layout_.tensors[i].shape)
                                           ? output.shape
                                           : (next_ ? next_ : now_)->shapes[i]);
    if (const auto axis = layout_.tensors[i].length_axis)
      shape[*axis] = RoomFor(std::max<int64_t>(shape[*axis], 1));
  }
  if (layout_.in_place) {
    NND_TRY(Move(std::max(shapes[0][*layout_.tensors[0].length_axis], room() + kRoomStep)));
    return true;
  }
  NND_ASSIGN(Area area, Allocate(std::move(shapes)));
  const bool larger = !std::ranges::equal(area.places, next_->places, std::less_equal(),
                                          &MemoryRegion::size_bytes, &MemoryRegion::size_bytes);
  next_ = std::move(area);
  bound_ = false;
  return larger;
}

Status PastStore::Accept() {
  if (layout_.tensors.empty()) return {};
  if (layout_.in_place) {
    length_ = 0;
    for (const int64_t length : lengths_) length_ = std::max(length_, std::min(length, room()));
    std::ranges::copy(lengths_, held_.begin());
    accepted_room_ = room();
    begun_ = true;
    return {};
  }
  std::optional<int64_t> length;
  for (size_t i = 0; i < layout_.tensors.size(); ++i) {
    const PastLayout::Tensor& tensor = layout_.tensors[i];
    const Shape& shape = next_->shapes[i] =
        execution_.output_shapes()[layout_.first_output + i].shape;
    if (!shape.CompatibleWith(tensor.shape) ||
        (tensor.batch_axis && shape[*tensor.batch_axis] != now_->shapes[i][*tensor.batch_axis])) {
      return BadData("the state '{}' went in as {}, and cannot come out as {}", tensor.name,
                     ToString(now_->shapes[i]), ToString(shape));
    }
    if (!length && tensor.length_axis) length = shape[*tensor.length_axis];
  }
  std::swap(now_, next_);
  length_ = length.value_or(0);
  begun_ = true;
  bound_ = false;
  return {};
}

void PastStore::Reject() {
  if (!begun_) return Reset();
  next_.reset();
  bound_ = false;
  if (layout_.in_place && room() > accepted_room_) std::ignore = Move(accepted_room_);
}

}  // namespace nnd
