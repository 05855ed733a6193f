// NumPy arrays, reached through the array interface instead of NumPy's headers.
#pragma once

#include <optional>

#include "client_lib/python/objects.h"
#include "nnd/array.h"
#include "nnd/execution.h"

namespace nnd::python {

/// An array of the caller's, which lives as long as this.
struct HeldArray {
  Owned holder;
  ArrayView view;
  bool writable = false;
  /// Where it lies, if that is in memory from SharedArray.
  std::optional<MemoryRegion> shared;
};

/// Fails with kIncomplete unless `array` is a NumPy array in C order and native byte order.
Status Hold(PyObject* array, HeldArray& held);

PyObject* CopiedArray(const ArrayView& view, PyObject* dtype);
/// A writable array on `bytes`, which it keeps alive.
PyObject* ArrayOn(std::shared_ptr<std::byte> bytes, const Shape& shape, PyObject* dtype);
/// A zeroed array that devices use in place.
PyObject* SharedArray(const Shape& shape, size_t element_bytes, PyObject* dtype);

}  // namespace nnd::python
