// nnd._native, on which the Python package is built; nnd/_native.pyi describes it. It uses Python's
// stable ABI, and NumPy's array interface instead of its headers, so one build serves all versions.
#include <Python.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <new>

#include "client_lib/runner/runner.h"
#include "core/base/errors.h"
#include "core/base/idle_list.h"
#include "core/base/version.h"
#include "core/base/wait_limit.h"

namespace nnd {
namespace {

struct Release {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

/// A model, and those of its runners that no thread is using. The GIL guards them.
struct Runners {
  std::shared_ptr<const LoadedModel> model;
  IdleList<std::unique_ptr<Runner>> idle;

  std::unique_ptr<Runner> Take() {
    if (auto runner = idle.Take()) return *std::move(runner);
    return std::make_unique<Runner>(model);
  }
};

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
};

// Set when the module is imported, and never released.
PyObject* error_type;
PyObject* numpy_empty;
PyObject* numpy_asarray;
PyObject* namespace_type;
PyObject* array_struct_name;

/// Messages and names may quote a file's bytes, which need not be UTF-8.
PyObject* Text(std::string_view text) {
  return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()),
                              "backslashreplace");
}

PyObject* Raise(const Status& status) {
  if (PyErr_Occurred() != nullptr) return nullptr;  // A signal's handler has raised.
  const Owned message(Text(status.message()));
  if (message) PyErr_SetObject(error_type, message.get());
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

constexpr const char* kCapsuleName = "nnd.Runners";

Runners* Unwrap(PyObject* capsule) {
  return static_cast<Runners*>(PyCapsule_GetPointer(capsule, kCapsuleName));
}

PyObject* NewRunners(std::shared_ptr<const LoadedModel> model) {
  return PyCapsule_New(new Runners{std::move(model)}, kCapsuleName,
                       [](PyObject* capsule) { delete Unwrap(capsule); });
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

PyObject* DimList(const Shape& shape) {
  if (!shape.has_rank()) return Py_BuildValue("");
  return MakeList(shape.rank(), [&](size_t axis) { return PyLong_FromLongLong(shape[axis]); });
}

PyObject* PortList(const std::vector<Port>& ports) {
  return MakeList(ports.size(), [&](size_t index) {
    const Port& port = ports[index];
    return Py_BuildValue(
        "NNNNdi", Text(port.name), Text(port.alias), Text(Name(port.type)), DimList(port.shape),
        port.quantized() ? double{port.quantization.scale} : 0, port.quantization.zero_point);
  });
}

/// The array lives as long as `holder`. Null if `array` is none.
const ArrayInterface* Inspect(PyObject* array, Owned& holder) {
  holder.reset(array != nullptr ? PyObject_GetAttr(array, array_struct_name) : nullptr);
  return holder ? static_cast<ArrayInterface*>(PyCapsule_GetPointer(holder.get(), nullptr))
                : nullptr;
}

Result<ArrayView> ViewOf(const ArrayInterface& array) {
  const auto type = FindElementType(array.kind, array.element_bytes);
  if (!type) return BadData("its dtype is not a boolean, an integer or a float of up to 64 bits");
  const std::vector<int64_t> dims(array.shape, array.shape + array.rank);
  NND_ASSIGN(const Shape shape, Shape::Checked(dims));
  return ArrayView{*type, shape, {array.data, ElementBytes(*type) * shape.elements()}};
}

PyObject* NewArray(const ArrayView& view, PyObject* dtype) {
  const Owned dims(DimList(view.shape));
  Owned array(dims ? PyObject_CallFunctionObjArgs(numpy_empty, dims.get(), dtype, nullptr)
                   : nullptr);
  Owned holder;
  const ArrayInterface* const target = array ? Inspect(array.get(), holder) : nullptr;
  if (target == nullptr) return nullptr;
  std::copy(view.bytes.begin(), view.bytes.end(), target->data);
  return array.release();
}

/// An array on the bytes of `loan`.
PyObject* LentArray(std::shared_ptr<const Loan> loan, const Shape& shape, PyObject* dtype) {
  using Holder = std::shared_ptr<const Loan>;
  std::byte* const data = loan->bytes().data();
  const Owned owner(PyCapsule_New(new Holder(std::move(loan)), nullptr, [](PyObject* capsule) {
    delete static_cast<Holder*>(PyCapsule_GetPointer(capsule, nullptr));
  }));
  const Owned dims(DimList(shape));
  if (!owner || !dims) return nullptr;
  const Owned fields(Py_BuildValue("{sOs{sisNsNs(NO)}}", "owner", owner.get(), "__array_interface__",
                                   "version", 3, "shape", PyList_AsTuple(dims.get()), "typestr",
                                   PyObject_GetAttrString(dtype, "str"), "data",
                                   PyLong_FromVoidPtr(data), Py_False));
  const Owned none(PyTuple_New(0));
  const Owned base(fields && none ? PyObject_Call(namespace_type, none.get(), fields.get()) : nullptr);
  return base ? PyObject_CallFunctionObjArgs(numpy_asarray, base.get(), nullptr) : nullptr;
}

PyObject* Load(PyObject* /*module*/, PyObject* arguments) {
  const char* path = nullptr;
  const char* signature = nullptr;
  PyObject* devices = nullptr;
  CompileOptions options;
  if (PyArg_ParseTuple(arguments, "yO!Iis", &path, &PyTuple_Type, &devices, &options.threads,
                       &options.priority, &signature) == 0) {
    return nullptr;
  }
  for (Py_ssize_t index = 0; index < PyTuple_Size(devices); ++index) {
    const char* name = nullptr;
    if (PyArg_Parse(PyTuple_GetItem(devices, index), "s", &name) == 0) return nullptr;
    options.devices.emplace_back(name);
  }
  const auto model = WithoutGil([&] { return LoadedModel::Load(path, options, {signature}); });
  if (!model.ok()) return Raise(model.status());
  const LoadedModel& loaded = **model;
  return Py_BuildValue("NNNN", NewRunners(*model), PortList(loaded.ports().inputs),
                       PortList(loaded.ports().outputs),
                       PyBool_FromLong(loaded.initial_state().empty() ? 0 : 1));
}

PyObject* Afresh(PyObject* /*module*/, PyObject* capsule) {
  const Runners* const runners = Unwrap(capsule);
  return runners != nullptr ? NewRunners(runners->model) : nullptr;
}

PyObject* ResetState(PyObject* /*module*/, PyObject* capsule) {
  const Runners* const runners = Unwrap(capsule);
  if (runners == nullptr) return nullptr;
  for (const auto& runner : runners->idle) runner->ResetState();
  return Py_BuildValue("");
}

PyObject* RunWith(Runner& runner, std::span<const ArrayView> inputs, PyObject* dtypes) {
  const Status status = WithoutGil([&] {
    NND_TRY(runner.SetInputs(inputs));
    return runner.Run();
  });
  if (!status.ok()) return Raise(status);
  return MakeList(runner.model().ports().outputs.size(), [&](size_t index) {
    PyObject* const dtype = PyList_GetItem(dtypes, static_cast<Py_ssize_t>(index));
    const ArrayView output = runner.output(index);
    std::shared_ptr<const Loan> loan = runner.LendOutput(index);
    return loan ? LentArray(std::move(loan), output.shape, dtype) : NewArray(output, dtype);
  });
}

PyObject* Run(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* arrays = nullptr;
  PyObject* dtypes = nullptr;
  if (PyArg_UnpackTuple(arguments, "run", 3, 3, &capsule, &arrays, &dtypes) == 0) return nullptr;
  Runners* const runners = Unwrap(capsule);
  const Py_ssize_t count = PyList_Size(arrays);
  if (runners == nullptr || count < 0) return nullptr;
  std::vector<Owned> holders(count);
  std::vector<ArrayView> inputs(count);
  for (Py_ssize_t index = 0; index < count; ++index) {
    const ArrayInterface* const array = Inspect(PyList_GetItem(arrays, index), holders[index]);
    if (array == nullptr || !array->dense()) {
      PyErr_Clear();
      return Py_BuildValue("");
    }
    const Result<ArrayView> view = ViewOf(*array);
    if (!view.ok()) return Raise(view.status().Within(fmt::format("input {}", index)));
    inputs[index] = *view;
  }
  std::unique_ptr<Runner> runner = runners->Take();
  PyObject* const outputs = RunWith(*runner, inputs, dtypes);
  runners->idle.Put(std::move(runner));
  return outputs;
}

PyMethodDef methods[] = {
    {"load", Load, METH_VARARGS},
    {"afresh", Afresh, METH_O},
    {"reset_state", ResetState, METH_O},
    {"run", Run, METH_VARARGS},
    {},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "nnd._native", nullptr, -1, methods};

PyObject* CreateModule() {
  const Owned numpy(PyImport_ImportModule("numpy"));
  const Owned types(numpy ? PyImport_ImportModule("types") : nullptr);
  if (!types) return nullptr;
  namespace_type = PyObject_GetAttrString(types.get(), "SimpleNamespace");
  numpy_asarray = PyObject_GetAttrString(numpy.get(), "asarray");
  numpy_empty = PyObject_GetAttrString(numpy.get(), "empty");
  array_struct_name = PyUnicode_InternFromString("__array_struct__");
  error_type = PyErr_NewExceptionWithDoc("nnd.Error", "A model could not be loaded or run.",
                                         PyExc_RuntimeError, nullptr);
  Owned module(PyModule_Create(&definition));
  if (PyErr_Occurred() != nullptr ||
      PyObject_SetAttrString(module.get(), "Error", error_type) != 0 ||
      PyModule_AddStringConstant(module.get(), "version", std::string(kVersion).c_str()) != 0) {
    return nullptr;
  }
  return module.release();
}

}  // namespace
}  // namespace nnd

PyMODINIT_FUNC PyInit__native() { return nnd::CreateModule(); }
