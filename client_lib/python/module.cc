// nnd._native, on which the Python package is built; nnd/_native.pyi describes it. It uses Python's
// stable ABI, so one build serves all versions.
#include "client_lib/python/arrays.h"
#include "client_lib/python/reports.h"
#include "client_lib/runner/plan_reports.h"
#include "core/base/errors.h"
#include "core/base/idle_list.h"
#include "core/base/version.h"
#include "nnd/runner.h"

namespace nnd::python {
namespace {

/// A model, and those of its runners that no thread is using. The GIL guards them.
struct Runners {
  LoadedModel model;
  IdleList<Runner> idle;

  Runner Take() {
    if (auto runner = idle.Take()) return *std::move(runner);
    return Runner(model);
  }
};

Runners* OpenRunners(PyObject* capsule) {
  if (capsule != Py_None) return Unwrap<Runners>(capsule);
  Raise(BadState("the model is closed"));
  return nullptr;
}

/// `dims` is None, or a tuple of numbers.
Result<Shape> ShapeOf(PyObject* dims) {
  if (dims == Py_None) return Shape::UnknownRank();
  std::vector<int64_t> values;
  for (Py_ssize_t axis = 0; axis < PyTuple_Size(dims); ++axis) {
    values.push_back(PyLong_AsLongLong(PyTuple_GetItem(dims, axis)));
  }
  if (PyErr_Occurred() == nullptr) return Shape::Checked(values);
  PyErr_Clear();
  return BadData("a dimension is not an integer of 64 bits");
}

/// False if it has raised.
bool ReadOptions(PyObject* tuple, LoadOptions& options) {
  PyObject* devices = nullptr;
  PyObject* shapes = nullptr;
  PyObject* ties = nullptr;
  const char* text = nullptr;
  if (PyArg_ParseTuple(tuple, "O!IisO!O!", &PyTuple_Type, &devices, &options.compile.threads,
                       &options.compile.priority, &text, &PyTuple_Type, &shapes, &PyTuple_Type,
                       &ties) == 0) {
    return false;
  }
  options.signature = text;
  for (Py_ssize_t index = 0; index < PyTuple_Size(devices); ++index) {
    if (PyArg_Parse(PyTuple_GetItem(devices, index), "s", &text) == 0) return false;
    options.compile.devices.emplace_back(text);
  }
  for (Py_ssize_t index = 0; index < PyTuple_Size(shapes); ++index) {
    PyObject* dims = nullptr;
    if (PyArg_ParseTuple(PyTuple_GetItem(shapes, index), "sO", &text, &dims) == 0) return false;
    const Result<Shape> shape = ShapeOf(dims);
    if (!shape.ok())
      return Raise(shape.status().Within(fmt::format("input '{}'", text))) != nullptr;
    options.input_shapes[text] = *shape;
  }
  for (Py_ssize_t index = 0; index < PyTuple_Size(ties); ++index) {
    const char* outputs = nullptr;
    if (PyArg_ParseTuple(PyTuple_GetItem(ties, index), "ss", &text, &outputs) == 0) return false;
    options.state_ties.push_back({text, outputs});
  }
  return true;
}

PyObject* Load(PyObject* /*module*/, PyObject* arguments) {
  PyObject* source = nullptr;
  int is_path = 0;
  PyObject* settings = nullptr;
  LoadOptions options;
  char* data = nullptr;
  Py_ssize_t size = 0;
  // Without a size, a zero byte is refused.
  if (PyArg_ParseTuple(arguments, "SpO", &source, &is_path, &settings) == 0 ||
      !ReadOptions(settings, options) ||
      PyBytes_AsStringAndSize(source, &data, is_path != 0 ? nullptr : &size) != 0) {
    return nullptr;
  }
  const Result<LoadedModel> model = WithoutGil([&] {
    if (is_path != 0) return LoadedModel::Load(data, options);
    return LoadedModel::FromBytes(std::as_bytes(std::span(data, size)), options);
  });
  if (!model.ok()) return Raise(model.status());
  return Py_BuildValue("NNNNN", Wrap(Runners{*model}), ToPython(model->inputs()),
                       ToPython(model->outputs()), ToPython(model->metadata()),
                       PyBool_FromLong(model->has_state() ? 1 : 0));
}

PyObject* Afresh(PyObject* /*module*/, PyObject* capsule) {
  const Runners* const runners = OpenRunners(capsule);
  return runners != nullptr ? Wrap(Runners{runners->model}) : nullptr;
}

// A model with state has one runner, since its runs take turns.

PyObject* StateLength(PyObject* /*module*/, PyObject* capsule) {
  Runners* const runners = OpenRunners(capsule);
  if (runners == nullptr) return nullptr;
  Runner runner = runners->Take();
  const Result<uint64_t> length = runner.StateLength();
  runners->idle.Put(std::move(runner));
  return length.ok() ? PyLong_FromUnsignedLongLong(*length) : Raise(length.status());
}

PyObject* TruncateState(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  long long length = 0;
  if (PyArg_ParseTuple(arguments, "OL", &capsule, &length) == 0) return nullptr;
  Runners* const runners = OpenRunners(capsule);
  if (runners == nullptr) return nullptr;
  Runner runner = runners->Take();
  const Status status = runner.TruncateState(length);
  runners->idle.Put(std::move(runner));
  return status.ok() ? Py_BuildValue("") : Raise(status);
}

/// Fails as Hold does.
Result<std::vector<HeldArray>> HoldInputs(PyObject* arrays, const LoadedModel& model) {
  const Py_ssize_t count = PyList_Size(arrays);
  if (count != std::ssize(model.inputs())) {
    return BadData("there are {} inputs, expected {}", count, model.inputs().size());
  }
  std::vector<HeldArray> inputs(count);
  for (Py_ssize_t index = 0; index < count; ++index) {
    const Status status = Hold(PyList_GetItem(arrays, index), inputs[index]);
    if (!status.ok()) return status.Within(fmt::format("input {}", index));
  }
  return inputs;
}

/// Those that are None in `arrays` are left empty.
Result<std::vector<HeldArray>> HoldTargets(PyObject* arrays, const LoadedModel& model) {
  std::vector<HeldArray> targets(arrays != Py_None ? model.outputs().size() : 0);
  for (size_t index = 0; index < targets.size(); ++index) {
    PyObject* const array = PyList_GetItem(arrays, static_cast<Py_ssize_t>(index));
    if (array == Py_None) continue;
    HeldArray& target = targets[index];
    const Port& port = model.outputs()[index];
    if (!Hold(array, target).ok() || !target.shared || !target.writable) {
      return BadData("output {} ('{}') needs a writable, contiguous array from nnd.shared_array",
                     index, port.name);
    }
    if (target.view.type != port.type) {
      return BadData("output {} ('{}') is given {}, expected {}", index, port.name,
                     Name(target.view.type), Name(port.type));
    }
  }
  return targets;
}

Status SetInputs(Runner& runner, std::span<const HeldArray> inputs) {
  if (std::ranges::none_of(inputs,
                           [](const HeldArray& input) { return input.shared.has_value(); })) {
    std::vector<ArrayView> views(inputs.size());
    std::ranges::transform(inputs, views.begin(), &HeldArray::view);
    return runner.SetInputs(views);
  }
  const std::span<const Port> ports = runner.model().inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const HeldArray& input = inputs[i];
    // Memory has no type, so it takes a view to have the wrong one refused.
    NND_TRY(input.shared && input.view.type == ports[i].type
                ? runner.SetInput(i, *input.shared, input.view.shape)
                : runner.SetInput(i, input.view));
  }
  return {};
}

Status RunInto(Runner& runner, std::span<const HeldArray> targets, const RunOptions& options) {
  Status status;
  for (size_t i = 0; i < targets.size() && status.ok(); ++i) {
    if (targets[i].shared) status = runner.SetOutput(i, *targets[i].shared);
  }
  if (status.ok()) status = runner.Run(options);
  for (size_t i = 0; i < targets.size(); ++i) NND_TRY(runner.UnsetOutput(i));
  return status;
}

/// For an output that is in one of `targets`, only its shape.
PyObject* Results(Runner& runner, std::span<const HeldArray> targets, PyObject* dtypes) {
  const std::span<const ArrayView> outputs = runner.outputs();
  return MakeList(outputs.size(), [&](size_t index) {
    const ArrayView& output = outputs[index];
    if (!targets.empty() && targets[index].shared) return DimList(output.shape);
    PyObject* const dtype = PyList_GetItem(dtypes, static_cast<Py_ssize_t>(index));
    std::shared_ptr<std::byte> lent = runner.LendOutput(index);
    return lent ? ArrayOn(std::move(lent), output.shape, dtype) : CopiedArray(output, dtype);
  });
}

PyObject* Run(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* arrays = nullptr;
  PyObject* dtypes = nullptr;
  PyObject* places = Py_None;
  PyObject* timeout_ns = nullptr;
  PyObject* stop = Py_None;
  if (PyArg_UnpackTuple(arguments, "run", 3, 6, &capsule, &arrays, &dtypes, &places, &timeout_ns,
                        &stop) == 0) {
    return nullptr;
  }
  Runners* const runners = OpenRunners(capsule);
  if (runners == nullptr) return nullptr;
  RunOptions options;
  if (timeout_ns != nullptr) options.timeout_ns = PyLong_AsUnsignedLongLongMask(timeout_ns);
  if (stop != Py_None) options.stop = Unwrap<std::stop_source>(stop)->get_token();
  const auto inputs = HoldInputs(arrays, runners->model);
  if (inputs.status().code() == Code::kIncomplete) return Py_BuildValue("");
  if (!inputs.ok()) return Raise(inputs.status());
  const auto targets = HoldTargets(places, runners->model);
  if (!targets.ok()) return Raise(targets.status());

  Runner runner = runners->Take();
  const Status status = WithoutGil([&] {
    NND_TRY(SetInputs(runner, *inputs));
    return RunInto(runner, *targets, options);
  });
  PyObject* const outputs = status.ok() ? Results(runner, *targets, dtypes) : Raise(status);
  runners->idle.Put(std::move(runner));
  return outputs;
}

PyObject* Report(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* arrays = nullptr;
  int runs = 0;
  if (PyArg_ParseTuple(arguments, "OOi", &capsule, &arrays, &runs) == 0) return nullptr;
  const Runners* const runners = OpenRunners(capsule);
  if (runners == nullptr) return nullptr;
  const auto inputs = HoldInputs(arrays, runners->model);
  if (!inputs.ok()) return Raise(inputs.status());
  const auto plan = WithoutGil([&]() -> Result<ipc::PlanReport> {
    Runner runner(runners->model);
    NND_TRY(SetInputs(runner, *inputs));
    std::vector<Shape> shapes;
    for (const HeldArray& input : *inputs) shapes.push_back(input.view.shape);
    if (runs == 0) return FetchPlan(runners->model, std::move(shapes));
    return ProfileRuns(runners->model, [&]() -> Status {
      for (int run = 0; run < runs; ++run) NND_TRY(runner.Run());
      return {};
    });
  });
  return plan.ok() ? ToPython(*plan) : Raise(plan.status());
}

PyObject* NewStop(PyObject* /*module*/, PyObject* /*none*/) { return Wrap(std::stop_source()); }

PyObject* RequestStop(PyObject* /*module*/, PyObject* capsule) {
  auto* const stop = Unwrap<std::stop_source>(capsule);
  return stop != nullptr ? PyBool_FromLong(stop->request_stop() ? 1 : 0) : nullptr;
}

PyObject* Devices(PyObject* /*module*/, PyObject* /*none*/) {
  const auto devices = WithoutGil(ListDevices);
  return devices.ok() ? ToPython(*devices) : Raise(devices.status());
}

PyObject* NewSharedArray(PyObject* /*module*/, PyObject* arguments) {
  PyObject* dims = nullptr;
  PyObject* dtype = nullptr;
  unsigned element_bytes = 0;
  if (PyArg_ParseTuple(arguments, "O!OI", &PyTuple_Type, &dims, &dtype, &element_bytes) == 0) {
    return nullptr;
  }
  const Result<Shape> shape = ShapeOf(dims);
  if (!shape.ok()) return Raise(shape.status());
  if (!shape->known()) return Raise(BadData("the shape {} is not fixed", ToString(*shape)));
  return SharedArray(*shape, element_bytes, dtype);
}

PyObject* IsShared(PyObject* /*module*/, PyObject* array) {
  HeldArray held;
  return PyBool_FromLong(Hold(array, held).ok() && held.shared ? 1 : 0);
}

PyMethodDef methods[] = {
    {"load", Load, METH_VARARGS},
    {"afresh", Afresh, METH_O},
    {"state_length", StateLength, METH_O},
    {"truncate_state", TruncateState, METH_VARARGS},
    {"run", Run, METH_VARARGS},
    {"report", Report, METH_VARARGS},
    {"new_stop", NewStop, METH_NOARGS},
    {"request_stop", RequestStop, METH_O},
    {"devices", Devices, METH_NOARGS},
    {"shared_array", NewSharedArray, METH_VARARGS},
    {"is_shared", IsShared, METH_O},
    {},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "nnd._native", nullptr, -1, methods};

PyObject* CreateModule() {
  const Owned numpy(PyImport_ImportModule("numpy"));
  const Owned types(numpy ? PyImport_ImportModule("types") : nullptr);
  if (!types) return nullptr;
  globals.simple_namespace = PyObject_GetAttrString(types.get(), "SimpleNamespace");
  globals.numpy_asarray = PyObject_GetAttrString(numpy.get(), "asarray");
  globals.numpy_empty = PyObject_GetAttrString(numpy.get(), "empty");
  globals.array_struct_name = PyUnicode_InternFromString("__array_struct__");
  globals.error = PyErr_NewExceptionWithDoc("nnd.Error", "A model could not be loaded or run.",
                                            PyExc_RuntimeError, nullptr);
  const Owned bases(Py_BuildValue("OO", globals.error, PyExc_TimeoutError));
  if (!bases) return nullptr;
  globals.timeout =
      PyErr_NewExceptionWithDoc("nnd.Timeout", "A run missed its deadline.", bases.get(), nullptr);
  Owned module(PyModule_Create(&definition));
  if (PyErr_Occurred() != nullptr ||
      PyObject_SetAttrString(module.get(), "Error", globals.error) != 0 ||
      PyObject_SetAttrString(module.get(), "Timeout", globals.timeout) != 0 ||
      PyModule_AddStringConstant(module.get(), "version", std::string(kVersion).c_str()) != 0) {
    return nullptr;
  }
  return module.release();
}

}  // namespace
}  // namespace nnd::python

PyMODINIT_FUNC PyInit__native() { return nnd::python::CreateModule(); }
