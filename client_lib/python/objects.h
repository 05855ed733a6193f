// What the module's sources share: references, errors, and waiting without the GIL.
#pragma once

#include <Python.h>
#include <unistd.h>

#include <memory>
#include <new>
#include <string_view>

#include "core/base/wait_limit.h"
#include "nnd/shape.h"

namespace nnd::python {

struct Release {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

/// Set when the module is imported, and never released.
struct Globals {
  PyObject* error;
  PyObject* timeout;
  PyObject* numpy_empty;
  PyObject* numpy_asarray;
  PyObject* simple_namespace;
  PyObject* array_struct_name;
};
inline Globals globals;

/// Messages and names may quote a file's bytes, which need not be UTF-8.
inline PyObject* Text(std::string_view text, const char* errors = "backslashreplace") {
  return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), errors);
}

inline PyObject* Raise(const Status& status) {
  if (PyErr_Occurred() != nullptr) return nullptr;  // A signal's handler has raised.
  const bool late = status.code() == Code::kMissedDeadlineTransient ||
                    status.code() == Code::kMissedDeadlinePersistent;
  const Owned message(Text(status.message()));
  if (message) PyErr_SetObject(late ? globals.timeout : globals.error, message.get());
  return nullptr;
}

/// Runs `work`, which must not touch Python, while other threads may. While it waits, signals'
/// handlers run, and it fails if one raises.
template <typename Work>
auto WithoutGil(const Work& work) -> decltype(work()) {
  PyThreadState* state = PyEval_SaveThread();
  const auto handle_signals = [&]() -> Status {
    // Only the main thread runs handlers, and only it is sure to get the GIL at exit.
    if (gettid() != getpid()) return {};
    PyEval_RestoreThread(state);
    const bool raised = PyErr_CheckSignals() != 0;
    state = PyEval_SaveThread();
    return raised ? Status(Code::kCancelled, "interrupted") : Status();
  };
  auto result = [&]() -> decltype(work()) {
    try {
      const WaitLimit limit({}, std::cref(handle_signals));
      auto own = work();
      NND_TRY(Status(limit.status()));
      return own;
    } catch (const std::bad_alloc&) {
      return Status(Code::kOutOfMemory, "out of memory");
    }
  }();
  // Not in a destructor: at exit, this call ends a daemon thread by unwinding it.
  PyEval_RestoreThread(state);
  return result;
}

/// A capsule that owns `value`.
template <typename T>
PyObject* Wrap(T value) {
  return PyCapsule_New(new T(std::move(value)), nullptr, [](PyObject* capsule) {
    delete static_cast<T*>(PyCapsule_GetPointer(capsule, nullptr));
  });
}
template <typename T>
T* Unwrap(PyObject* capsule) {
  return static_cast<T*>(PyCapsule_GetPointer(capsule, nullptr));
}

/// A list of `make(index)`, which gives a new reference or null.
template <typename Make>
PyObject* MakeList(size_t count, const Make& make) {
  Owned list(PyList_New(static_cast<Py_ssize_t>(count)));
  for (size_t index = 0; list && index < count; ++index) {
    PyObject* const item = make(index);
    if (item == nullptr) return nullptr;
    PyList_SetItem(list.get(), static_cast<Py_ssize_t>(index), item);
  }
  return list.release();
}

/// A list of `make(item)`.
template <typename Items, typename Make>
PyObject* ListOf(const Items& items, const Make& make) {
  return MakeList(items.size(), [&](size_t index) { return make(items[index]); });
}

/// None for an unknown rank.
inline PyObject* DimList(const Shape& shape) {
  return shape.has_rank() ? ListOf(shape.dims(), PyLong_FromLongLong) : Py_BuildValue("");
}

}  // namespace nnd::python
