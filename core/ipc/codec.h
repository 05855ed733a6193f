// Codes plain structs as protocol buffers, so that client processes need no libprotobuf and the
// graph needs no second representation.
//
// A struct is a message once NND_MESSAGE lists its fields. core/ipc/server/schema_test.cc pins each
// list to the .proto files. Fields may be bool, float, integers, enums, std::string, Deadline,
// Shape, Bytes, messages, std::optional of a message, and std::vector of those.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/memory/buffer.h"
#include "nnd/deadline.h"
#include "nnd/graph.h"
#include "nnd/status.h"

namespace nnd::ipc {

inline constexpr size_t kMaxMessageBytes = size_t{128} << 20;
/// Bounds what one message may decode to, since an empty element takes only two bytes on the wire.
inline constexpr size_t kMaxDecodedBytes = size_t{1} << 30;

template <typename T>
struct Schema;

/// NND_MESSAGE(Type) { field(1, "name", m.name); ... }, in namespace nnd::ipc.
#define NND_MESSAGE(Type)                           \
  template <>                                       \
  struct Schema<Type> {                             \
    static void Fields(auto& m, const auto& field); \
  };                                                \
  void Schema<Type>::Fields([[maybe_unused]] auto& m, [[maybe_unused]] const auto& field)

template <typename T>
concept Message = requires { sizeof(Schema<T>); };

/// A gRPC method. `path` is "/package.Service/Method".
template <typename Request, typename Reply>
struct Method {
  const char* path;
};

/// Charges an account for what a large message takes in memory, until this is destroyed. A message
/// that is reused keeps its capacity, so the charge is that of the largest so far.
class MessageCharge {
 public:
  /// A null account is MemoryAccount::Process().
  explicit MessageCharge(std::shared_ptr<MemoryAccount> account = nullptr)
      : account_(std::move(account)) {}

  Status Cover(size_t size_bytes);

 private:
  /// The first is free, so that small calls still work when the account is full.
  static constexpr size_t kStepBytes = 256 << 10;

  std::shared_ptr<MemoryAccount> account_;
  size_t covered_bytes_ = kStepBytes;
  std::vector<Reservation> steps_;
};

/// Translates between pools and their ids in a session, for constants that lie in pools.
class PoolNamer {
 public:
  virtual ~PoolNamer() = default;
  virtual Result<uint64_t> IdOf(const Pool& pool) = 0;
};
class PoolFinder {
 public:
  virtual ~PoolFinder() = default;
  virtual Result<std::shared_ptr<const Pool>> FindPool(uint64_t id) const = 0;
};

namespace codec {

using Reader = protozero::pbf_reader;
using Writer = protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;

template <typename T>
concept Varint = std::integral<T> || std::is_enum_v<T>;

/// Ends a decode or an encode. Caught in Guarded.
[[noreturn]] void Abandon(Status status);
/// Calls `work(argument)`, and turns what it throws into a status.
Status Guarded(void (*work)(void*), void* argument);
template <typename Work>
Status Guarded(Work work) {
  return Guarded([](void* argument) { (*static_cast<Work*>(argument))(); }, &work);
}

template <Varint T>
uint64_t ToVarint(T value) {
  return static_cast<uint64_t>(static_cast<int64_t>(value));
}

class Encoder {
 public:
  Encoder(const std::string& bytes, PoolNamer* pools) : bytes_(bytes), pools_(pools) {}

  template <Message T>
  void PutFields(Writer& out, const T& message) {
    Schema<T>::Fields(message,
                      [&](Tag tag, const char*, const auto& value) { Put(out, tag, value); });
  }

 private:
  template <Varint T>
  void Put(Writer& out, Tag tag, T value) {
    if (value != T{}) out.add_uint64(tag, ToVarint(value));  // NOLINT(*-enum-default-*)
  }
  void Put(Writer& out, Tag tag, float value);
  void Put(Writer& out, Tag tag, Deadline value);
  void Put(Writer& out, Tag tag, const std::string& value);
  void Put(Writer& out, Tag tag, const Shape& value);
  void Put(Writer& out, Tag tag, const Bytes& value);
  template <Message T>
  void Put(Writer& out, Tag tag, const T& value) {
    const size_t before = bytes_.size();
    {
      Writer inner(out, tag);
      PutFields(inner, value);
    }
    // protozero drops an empty message, but an element or an optional must be seen to be there.
    if (bytes_.size() == before) out.add_message(tag, "", 0);
  }
  template <Message T>
  void Put(Writer& out, Tag tag, const std::optional<T>& value) {
    if (value) Put(out, tag, *value);
  }
  template <typename T>
  void Put(Writer& out, Tag tag, const std::vector<T>& values) {
    if constexpr (std::same_as<T, float>) {
      out.add_packed_float(tag, values.begin(), values.end());
    } else if constexpr (Varint<T>) {
      protozero::packed_field_uint64 packed(out, tag);
      for (const T value : values) packed.add_element(ToVarint(value));
    } else if constexpr (std::same_as<T, std::string>) {
      for (const std::string& value : values) out.add_string(tag, value);
    } else {
      for (const T& value : values) Put(out, tag, value);
    }
  }

  const std::string& bytes_;
  PoolNamer* pools_;
};

/// Gives every listed field its proto3 default. Vectors and strings keep their capacity.
template <typename T>
void Clear(T& value) {
  if constexpr (Message<T>) {
    Schema<T>::Fields(value, [](Tag, const char*, auto& member) { Clear(member); });
  } else if constexpr (requires { value.clear(); }) {
    value.clear();
  } else {
    value = T{};  // NOLINT(*-enum-default-*): on the wire, every default is 0.
  }
}

class Decoder {
 public:
  Decoder(const PoolFinder* pools, MessageCharge* charge) : pools_(pools), charge_(charge) {}

  template <Message T>
  void GetFields(Reader in, T& message) {
    while (in.next()) {
      const Tag found = in.tag();
      bool known = false;
      Schema<T>::Fields(message, [&](Tag tag, const char*, auto& value) {
        if (tag != found) return;
        known = true;
        Get(in, value);
      });
      if (!known) in.skip();
    }
  }

 private:
  static uint64_t GetVarint(Reader& in);
  static protozero::data_view GetView(Reader& in);
  template <Varint T>
  static T FromVarint(uint64_t value) {
    if (!std::same_as<T, bool> && ToVarint(static_cast<T>(value)) != value) {
      Abandon({Code::kBadData, "a number is out of range"});
    }
    return static_cast<T>(value);
  }
  void Spend(size_t bytes);

  template <Varint T>
  void Get(Reader& in, T& value) {
    value = FromVarint<T>(GetVarint(in));
  }
  void Get(Reader& in, float& value);
  void Get(Reader& in, Deadline& value);
  void Get(Reader& in, std::string& value);
  void Get(Reader& in, Shape& value);
  void Get(Reader& in, Bytes& value);
  void Get(Reader& in, std::vector<float>& values);
  template <Message T>
  void Get(Reader& in, T& value) {
    GetFields(Reader(GetView(in)), value);
  }
  template <Message T>
  void Get(Reader& in, std::optional<T>& value) {
    Clear(value.emplace());
    Get(in, *value);
  }
  template <typename T>
  void Get(Reader& in, std::vector<T>& values) {
    if constexpr (Varint<T>) {
      if (in.wire_type() == protozero::pbf_wire_type::length_delimited) {
        for (const uint64_t value : in.get_packed_uint64()) {
          Spend(sizeof(T));
          values.push_back(FromVarint<T>(value));
        }
        return;
      }
    }
    Spend(sizeof(T));
    Clear(values.emplace_back());
    Get(in, values.back());
  }

  const PoolFinder* pools_;
  MessageCharge* charge_;
  size_t budget_bytes_ = kMaxDecodedBytes;
};

}  // namespace codec

/// Replaces the contents of `bytes`. With no `pools`, every constant goes inline.
template <Message T>
Status Encode(const T& message, std::string& bytes, PoolNamer* pools = nullptr) {
  bytes.clear();
  return codec::Guarded([&] {
    codec::Writer out(bytes);
    codec::Encoder(bytes, pools).PutFields(out, message);
  });
}

/// Decodes untrusted bytes, which nobody else may be writing to. Enums may come out with any value.
/// Decoding into a message that is reused does not allocate once its vectors have grown.
template <Message T>
Status Decode(std::string_view bytes, T& message, const PoolFinder* pools = nullptr,
              MessageCharge* charge = nullptr) {
  return codec::Guarded([&] {
    codec::Clear(message);
    codec::Decoder(pools, charge).GetFields(codec::Reader(bytes.data(), bytes.size()), message);
  });
}

}  // namespace nnd::ipc
