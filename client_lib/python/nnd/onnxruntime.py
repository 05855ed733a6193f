"""Makes the daemon's devices an execution provider of ONNX Runtime."""

import threading as _threading
from pathlib import Path as _Path

from ._native import Error as _Error

__all__ = ["PROVIDER", "library_path", "register"]

PROVIDER = "NndExecutionProvider"
_registering = _threading.Lock()


def library_path() -> str:
    """The plugin, for programs that register it themselves."""
    path = _Path(__file__).with_name("libnnd_onnxruntime.so")
    if not path.exists():
        raise _Error(
            "this nnd was built without ONNX Runtime's headers, so it has no execution provider: "
            "run 'scripts/setup headers-onnxruntime', and build it again"
        )
    return str(path.resolve())


def register() -> None:
    """Make `PROVIDER` a name that sessions accept among their `providers`. It may be repeated."""
    import onnxruntime

    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 25):
        raise _Error(f"ONNX Runtime is {onnxruntime.__version__}, expected 1.25 or later")
    with _registering:
        if all(device.ep_name != PROVIDER for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(PROVIDER, library_path())
