// What the library tells of models and devices, as plain Python data.
#pragma once

#include "client_lib/python/objects.h"
#include "core/ipc/plan_report.h"
#include "nnd/device_list.h"
#include "nnd/loaded_model.h"

namespace nnd::python {

/// nnd/_native.pyi describes these.
PyObject* ToPython(std::span<const Port> ports);
PyObject* ToPython(const std::map<std::string, std::string>& metadata);
PyObject* ToPython(const std::vector<DeviceStatus>& devices);
PyObject* ToPython(const ipc::PlanReport& plan);

}  // namespace nnd::python
