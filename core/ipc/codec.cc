#include "core/ipc/codec.h"

#include <bit>

#include "core/base/errors.h"
#include "core/memory/pool.h"

namespace nnd::ipc::codec {
namespace {

using protozero::pbf_wire_type;

struct Abandoned : std::exception {
  explicit Abandoned(Status cause) : status(std::move(cause)) {}
  Status status;
};

template <typename T>
T OrAbandon(Result<T> result) {
  if (!result.ok()) Abandon(std::move(result).status());
  return *std::move(result);
}

void ExpectWireType(const Reader& in, pbf_wire_type type) {
  if (in.wire_type() != type) Abandon(BadData("field {} has the wrong wire type", in.tag()));
}

enum ShapeField : Tag { kDims = 1, kUnknownRank = 2 };
enum ConstantField : Tag { kInline = 1, kPool = 2, kOffset = 3, kSize = 4 };

}  // namespace

void Abandon(Status status) { throw Abandoned(std::move(status)); }

Status Guarded(void (*work)(void*), void* argument) {
  try {
    work(argument);
    return {};
  } catch (const Abandoned& abandoned) {
    return abandoned.status;
  } catch (const protozero::exception& error) {
    return BadData("the message is malformed: {}", error.what());
  }
}

void Encoder::Put(Writer& out, Tag tag, float value) {
  if (std::bit_cast<uint32_t>(value) != 0) out.add_float(tag, value);
}

void Encoder::Put(Writer& out, Tag tag, Deadline value) {
  if (!value.never()) out.add_uint64(tag, std::max<uint64_t>(value.ns, 1));
}

void Encoder::Put(Writer& out, Tag tag, const std::string& value) {
  if (!value.empty()) out.add_bytes(tag, value);
}

void Encoder::Put(Writer& out, Tag tag, const Shape& value) {
  // protozero would drop the empty message, which in a list must be seen to be there.
  if (value == Shape()) return out.add_message(tag, "", 0);
  Writer inner(out, tag);
  inner.add_packed_sint64(kDims, value.begin(), value.end());
  Put(inner, kUnknownRank, !value.has_rank());
}

void Encoder::Put(Writer& out, Tag tag, const Bytes& value) {
  if (value.size() == 0) return;
  if (const Pool* pool = value.pool(); pool != nullptr && pools_ != nullptr) {
    const uint64_t id = OrAbandon(pools_->IdOf(*pool));
    Writer inner(out, tag);
    Put(inner, kPool, id);
    Put(inner, kOffset, value.data() - pool->data());
    Put(inner, kSize, value.size());
  } else {
    Writer(out, tag).add_bytes(kInline, reinterpret_cast<const char*>(value.data()), value.size());
  }
}

uint64_t Decoder::GetVarint(Reader& in) {
  ExpectWireType(in, pbf_wire_type::varint);
  return in.get_uint64();
}

protozero::data_view Decoder::GetView(Reader& in) {
  ExpectWireType(in, pbf_wire_type::length_delimited);
  return in.get_view();
}

void Decoder::Spend(size_t bytes) {
  if (bytes > budget_bytes_) {
    Abandon(Fail(Code::kResourceExhaustedPersistent,
                 "the message decodes to more than the limit of {} bytes", kMaxDecodedBytes));
  }
  budget_bytes_ -= bytes;
  if (charge_ == nullptr) return;
  // A vector that grows holds its elements twice.
  if (Status status = charge_->Cover(2 * (kMaxDecodedBytes - budget_bytes_)); !status.ok()) {
    Abandon(std::move(status));
  }
}

void Decoder::Get(Reader& in, float& value) {
  ExpectWireType(in, pbf_wire_type::fixed32);
  value = in.get_float();
}

void Decoder::Get(Reader& in, Deadline& value) {
  const uint64_t ns = GetVarint(in);
  value = ns == 0 ? Deadline() : Deadline{ns};
}

void Decoder::Get(Reader& in, std::string& value) {
  const protozero::data_view view = GetView(in);
  value.assign(view.data(), view.size());
}

void Decoder::Get(Reader& in, std::vector<float>& values) {
  if (in.wire_type() != pbf_wire_type::length_delimited) {
    Get(in, values.emplace_back());
    return;
  }
  const auto packed = in.get_packed_float();
  values.insert(values.end(), packed.begin(), packed.end());
}

void Decoder::Get(Reader& in, Shape& value) {
  std::array<int64_t, kMaxRank> dims{};
  size_t rank = 0;
  const auto append = [&](int64_t dim) {
    if (rank == kMaxRank) Abandon(BadData("a rank is above the limit of {}", kMaxRank));
    dims[rank++] = dim;
  };
  bool unknown_rank = false;
  for (Reader inner(GetView(in)); inner.next();) {
    if (inner.tag() == kUnknownRank) {
      Get(inner, unknown_rank);
    } else if (inner.tag() != kDims) {
      inner.skip();
    } else if (inner.wire_type() == pbf_wire_type::length_delimited) {
      for (const int64_t dim : inner.get_packed_sint64()) append(dim);
    } else {
      append(protozero::decode_zigzag64(GetVarint(inner)));
    }
  }
  value = unknown_rank ? Shape::UnknownRank() : OrAbandon(Shape::Checked({dims.data(), rank}));
}

void Decoder::Get(Reader& in, Bytes& value) {
  protozero::data_view inline_bytes;
  uint64_t id = 0;
  uint64_t offset = 0;
  uint64_t size_bytes = 0;
  for (Reader inner(GetView(in)); inner.next();) {
    switch (inner.tag()) {
      case kInline: inline_bytes = GetView(inner); break;
      case kPool: Get(inner, id); break;
      case kOffset: Get(inner, offset); break;
      case kSize: Get(inner, size_bytes); break;
      default: inner.skip();
    }
  }
  if (id == 0) {
    Spend(inline_bytes.size() + 2 * kTensorTailBytes);
    value = Bytes::Copy(std::as_bytes(std::span(inline_bytes.data(), inline_bytes.size())));
    return;
  }
  if (pools_ == nullptr) Abandon(BadData("a constant names a pool, but there is no session"));
  const std::shared_ptr<const Pool> pool = OrAbandon(pools_->FindPool(id));
  const std::span<const std::byte> view = OrAbandon(pool->Slice(offset, size_bytes));
  if (!pool->frozen() || reinterpret_cast<uintptr_t>(view.data()) % sizeof(int64_t) != 0) {
    Abandon(BadData("a constant is unaligned, or its pool is not sealed against writing"));
  }
  value = Bytes(view, pool, pool.get());
}

}  // namespace nnd::ipc::codec

namespace nnd::ipc {

Status MessageCharge::Cover(size_t size_bytes) {
  if (size_bytes <= covered_bytes_) return {};
  const size_t more = RoundUp(size_bytes - covered_bytes_, kStepBytes);
  NND_ASSIGN(Reservation step, Reservation::Make(account_, more, "a large message"));
  steps_.push_back(std::move(step));
  covered_bytes_ += more;
  return {};
}

}  // namespace nnd::ipc
