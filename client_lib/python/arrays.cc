#include "client_lib/python/arrays.h"

#include <algorithm>
#include <map>

#include "client_lib/array/array.h"
#include "core/base/errors.h"

namespace nnd::python {
namespace {

/// What the capsule in an array's `__array_struct__` points to.
struct ArrayInterface {
  int two;
  int rank;
  char kind;
  int element_bytes;
  int flags;
  const Py_intptr_t* shape;
  const Py_intptr_t* strides;
  std::byte* data;

  /// In C order and native byte order.
  bool dense() const { return (flags & 0x201) == 0x201; }
  bool writable() const { return (flags & 0x400) != 0; }
};

/// The array lives as long as `holder`. Null if `array` is none.
const ArrayInterface* Inspect(PyObject* array, Owned& holder) {
  holder.reset(array != nullptr ? PyObject_GetAttr(array, globals.array_struct_name) : nullptr);
  return holder ? Unwrap<ArrayInterface>(holder.get()) : nullptr;
}

/// The memory of every shared array, by address. The GIL guards it, and it is never destroyed.
std::map<const std::byte*, Memory>& SharedMemories() {
  static auto& memories = *new std::map<const std::byte*, Memory>;
  return memories;
}

std::optional<MemoryRegion> FindShared(std::span<const std::byte> bytes) {
  const auto& memories = SharedMemories();
  const auto after = memories.upper_bound(bytes.data());
  if (after == memories.begin()) return std::nullopt;
  const auto& [start, memory] = *std::prev(after);
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(start);
  if (offset + bytes.size() > memory.bytes().size()) return std::nullopt;
  return MemoryRegion{memory, offset, bytes.size()};
}

}  // namespace

Status Hold(PyObject* array, HeldArray& held) {
  const ArrayInterface* const found = Inspect(array, held.holder);
  if (found == nullptr || !found->dense()) {
    PyErr_Clear();
    return {Code::kIncomplete, {}};
  }
  const auto type = FindElementType(found->kind, found->element_bytes);
  if (!type) return BadData("its dtype is not a boolean, an integer or a float of up to 64 bits");
  const auto rank = static_cast<size_t>(found->rank);
  if (rank > kMaxRank) return BadData("its rank is {}; the limit is {}", rank, kMaxRank);
  std::array<int64_t, kMaxRank> dims{};
  std::copy_n(found->shape, rank, dims.begin());
  NND_ASSIGN(held.view.shape, Shape::Checked({dims.data(), rank}));
  held.view.type = *type;
  held.view.bytes = {found->data, ElementBytes(*type) * held.view.shape.elements()};
  held.writable = found->writable();
  held.shared = FindShared(held.view.bytes);
  return {};
}

PyObject* CopiedArray(const ArrayView& view, PyObject* dtype) {
  const Owned dims(DimList(view.shape));
  Owned array(dims ? PyObject_CallFunctionObjArgs(globals.numpy_empty, dims.get(), dtype, nullptr)
                   : nullptr);
  Owned holder;
  const ArrayInterface* const target = array ? Inspect(array.get(), holder) : nullptr;
  if (target == nullptr) return nullptr;
  std::copy(view.bytes.begin(), view.bytes.end(), target->data);
  return array.release();
}

PyObject* ArrayOn(std::shared_ptr<std::byte> bytes, const Shape& shape, PyObject* dtype) {
  std::byte* const data = bytes.get();
  const Owned owner(Wrap(std::move(bytes)));
  const Owned dims(DimList(shape));
  if (!owner || !dims) return nullptr;
  const Owned fields(Py_BuildValue(
      "{sOs{sisNsNs(NO)}}", "owner", owner.get(), "__array_interface__", "version", 3, "shape",
      PyList_AsTuple(dims.get()), "typestr", PyObject_GetAttrString(dtype, "str"), "data",
      PyLong_FromVoidPtr(data), Py_False));
  const Owned none(PyTuple_New(0));
  const Owned base(
      fields && none ? PyObject_Call(globals.simple_namespace, none.get(), fields.get()) : nullptr);
  return base ? PyObject_CallFunctionObjArgs(globals.numpy_asarray, base.get(), nullptr) : nullptr;
}

PyObject* SharedArray(const Shape& shape, size_t element_bytes, PyObject* dtype) {
  const Result<Memory> memory =
      Memory::Allocate(std::max<uint64_t>(element_bytes * shape.elements(), 1));
  if (!memory.ok()) return Raise(memory.status());
  std::byte* const data = memory->bytes().data();
  SharedMemories().emplace(data, *memory);
  // The array's capsule has the only reference, so this is called with the GIL.
  return ArrayOn({data, [](std::byte* start) { SharedMemories().erase(start); }}, shape, dtype);
}

}  // namespace nnd::python
