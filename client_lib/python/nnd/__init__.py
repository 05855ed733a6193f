"""Run TFLite and ONNX models on the devices of the nnd daemon.

model = nnd.load("model.onnx")
outputs = model.run({"input": array})
"""

from . import _native
from ._arrays import Outputs, shared_array
from ._devices import Device, devices
from ._model import Model, Port, load
from ._native import Error, Timeout

__all__ = [
    "Device",
    "Error",
    "Model",
    "Outputs",
    "Port",
    "Timeout",
    "devices",
    "load",
    "shared_array",
]
__version__ = _native.version
