#include "client_lib/runtime/device_memory.h"

#include <algorithm>

#include "client_lib/runtime/session.h"
#include "core/base/errors.h"
#include "core/graph/operand_size.h"
#include "nnd/device_list.h"

namespace nnd {
namespace {

const Graph& GraphOf(const MemoryRole& role) { return role.compilation.model().graph(); }

const Operand& OperandOf(const MemoryRole& role) {
  const Subgraph& main = GraphOf(role).main();
  return role.is_input ? main.input(role.index) : main.output(role.index);
}

Status ExpectSameType(const MemoryRole& found, const MemoryRole& expected) {
  const Operand& a = OperandOf(found);
  const Operand& b = OperandOf(expected);
  if (ExtensionCode(a.type) == ExtensionCode(b.type) &&
      GraphOf(found).ExtensionOf(a.type) == GraphOf(expected).ExtensionOf(b.type) &&
      a.quantization == b.quantization &&
      std::ranges::equal(a.extension_data.view(), b.extension_data.view())) {
    return {};
  }
  return BadData("the operand is {} with scale {} and zero point {}, expected {} with {} and {}",
                 Name(a.type), a.quantization.scale, a.quantization.zero_point, Name(b.type),
                 b.quantization.scale, b.quantization.zero_point);
}

Status ExpectCompatible(const Shape& found, const Shape& described) {
  if (found.CompatibleWith(described)) return {};
  return BadData("shape {} contradicts the memory's, {}", ToString(found), ToString(described));
}

Result<uint64_t> ElementBytesOf(const MemoryRole& role) {
  const OperandType type = OperandOf(role).type;
  if (const uint64_t bytes = BytesPerElement(GraphOf(role), type, {})) return bytes;
  NND_ASSIGN(const auto devices, ListDevices());
  for (const DeviceStatus& device : devices) {
    if (const uint64_t bytes = BytesPerElement(GraphOf(role), type, device.info.extensions)) {
      return bytes;
    }
  }
  return OpFailed("the size of {} is not known", Name(type));
}

bool HasRole(const MemoryDesc& desc, const Compilation& compilation, bool is_input, size_t index) {
  return std::ranges::any_of(desc.roles(), [&](const MemoryRole& role) {
    return role.compilation == compilation && role.is_input == is_input && role.index == index;
  });
}

}  // namespace

Status MemoryDesc::AddRole(MemoryRole role) {
  const Subgraph& main = GraphOf(role).main();
  const std::string_view side = role.is_input ? "input" : "output";
  if (const size_t count = (role.is_input ? main.inputs : main.outputs).size();
      role.index >= count) {
    return BadData("there is no {} {} of {}", side, role.index, count);
  }
  if (!(role.frequency > 0 && role.frequency <= 1)) {
    return BadData("the frequency is {}, expected above 0 and at most 1", role.frequency);
  }
  if (HasRole(*this, role.compilation, role.is_input, role.index)) {
    return BadData("{} {} of this compilation is a role already", side, role.index);
  }
  if (!roles_.empty()) NND_TRY(ExpectSameType(role, roles_.front()));
  NND_TRY(SetShape(OperandOf(role).shape));
  roles_.push_back(std::move(role));
  return {};
}

Status MemoryDesc::SetShape(const Shape& shape) {
  NND_TRY(ExpectCompatible(shape, shape_));
  const Shape filled = shape_.FilledFrom(shape);
  NND_TRY(Shape::Checked(filled.dims()).status());
  shape_ = filled;
  return {};
}

bool DeviceMemory::Storage::lost() const {
  // A child that kept its parent's pool would write over the parent's tensor.
  if (pool) return generation != ipc::ForkGeneration();
  const std::shared_ptr<ipc::Connection> connection =
      buffer ? buffer->object().connection() : nullptr;
  return !connection || !connection->Probe();
}

Result<std::unique_ptr<DeviceMemory>> DeviceMemory::Create(const MemoryDesc& desc) {
  if (desc.roles().empty()) return BadData("the memory descriptor has no role");
  NND_ASSIGN(const uint64_t element_bytes, ElementBytesOf(desc.roles().front()));
  std::unique_ptr<DeviceMemory> memory(new DeviceMemory(desc, element_bytes));
  NND_TRY(memory->ForWriting().status());
  return memory;
}

bool DeviceMemory::Plays(const Compilation& compilation, bool is_input, size_t index) const {
  return HasRole(desc_, compilation, is_input, index);
}

uint64_t DeviceMemory::SizeOf(const Shape& shape) const {
  return TensorBytes(element_bytes_, shape).value_or(0);
}

Result<std::shared_ptr<ipc::RemoteBuffer>> DeviceMemory::AllocateOnDriver() const {
  ipc::AllocateRequest request{.shape = desc_.shape()};
  std::shared_ptr<ipc::Connection> connection;
  for (const MemoryRole& role : desc_.roles()) {
    NND_ASSIGN(const RemoteCompilation remote, Locate(role.compilation));
    if (connection && connection != remote.connection) return OpFailed("the daemon restarted");
    connection = remote.connection;
    request.roles.push_back({remote.id, role.is_input, role.index, role.frequency});
  }
  return ipc::RemoteBuffer::Allocate(*connection, request);
}

Result<DeviceMemory::Contents> DeviceMemory::ForReading() const {
  std::optional<Contents> contents;
  if (const std::scoped_lock lock(ipc::ProcessMutex()); written_shape_) {
    contents = {storage_, *written_shape_};
  }
  if (!contents || contents->storage.lost()) return OpFailed("the device memory is unwritten");
  return *std::move(contents);
}

Result<DeviceMemory::Storage> DeviceMemory::ForWriting() {
  std::unique_lock lock(ipc::ProcessMutex());
  const Storage old = storage_;
  lock.unlock();
  if (!old.lost()) return old;
  Storage storage;
  if (auto buffer = AllocateOnDriver(); buffer.ok()) {
    storage.buffer = *std::move(buffer);
  } else if (desc_.shape().known()) {
    NND_ASSIGN(storage.pool, Pool::Create("nnd-tensor", SizeOf(desc_.shape())));
  } else {
    return OpFailed("shared memory needs a known shape, not {}, and no driver has any: {}",
                    ToString(desc_.shape()), buffer.status().message());
  }
  Storage replaced = storage;
  lock.lock();
  std::swap(storage_, replaced);
  written_shape_.reset();
  lock.unlock();
  return storage;
}

void DeviceMemory::MarkWritten(const Shape& shape) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  written_shape_ = shape;
}

void DeviceMemory::MarkUnwritten() {
  // The buffer may have died with its driver, so the next writer gets a new one.
  std::shared_ptr<ipc::RemoteBuffer> suspect;
  const std::scoped_lock lock(ipc::ProcessMutex());
  written_shape_.reset();
  suspect.swap(storage_.buffer);
}

Result<DeviceMemory::Contents> DeviceMemory::ForCopying() const {
  Result<Contents> contents = ForReading();
  if (!contents.ok()) return BadData("the source of the copy is unwritten");
  return contents;
}

Status DeviceMemory::CopyTo(std::span<std::byte> target) const {
  NND_ASSIGN(const Contents contents, ForCopying());
  if (SizeOf(contents.shape) != target.size()) {
    return BadData("cannot copy {} bytes to a memory of {}", SizeOf(contents.shape), target.size());
  }
  if (contents.storage.buffer) return contents.storage.buffer->CopyTo(target);
  std::copy_n(contents.storage.pool->data(), target.size(), target.begin());
  return {};
}

Status DeviceMemory::CopyTo(DeviceMemory& target) const {
  NND_ASSIGN(const Contents contents, ForCopying());
  NND_TRY(ExpectSameType(desc_.roles().front(), target.desc_.roles().front()));
  NND_TRY(ExpectCompatible(contents.shape, target.desc_.shape()));
  NND_ASSIGN(const Buffer copy, Buffer::Allocate(SizeOf(contents.shape), nullptr, "a copy"));
  const std::span bytes(copy.data(), copy.size());
  NND_TRY(CopyTo(bytes));
  return target.Write(bytes, contents.shape);
}

Status DeviceMemory::CopyFrom(std::span<const std::byte> source) {
  if (!desc_.shape().known() || SizeOf(desc_.shape()) != source.size()) {
    return BadData("cannot copy {} bytes to a tensor of shape {}, with elements of {} bytes",
                   source.size(), ToString(desc_.shape()), element_bytes_);
  }
  return Write(source, desc_.shape());
}

Status DeviceMemory::Write(std::span<const std::byte> source, const Shape& shape) {
  NND_ASSIGN(Storage storage, ForWriting());
  if (storage.buffer && !storage.buffer->CopyFrom(source, shape).ok()) {
    MarkUnwritten();
    NND_ASSIGN(storage, ForWriting());
    if (storage.buffer) NND_TRY(storage.buffer->CopyFrom(source, shape));
  }
  if (storage.pool) std::copy(source.begin(), source.end(), storage.pool->data());
  MarkWritten(shape);
  return {};
}

}  // namespace nnd
