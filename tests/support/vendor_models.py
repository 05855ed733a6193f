"""Precompiled models for tests/drivers/vendor_driver.cc."""

import numpy as np
import onnx_files as ox
from harness import BUILD

VENDOR_DRIVER = BUILD / "tests/nnd-driver-vendor"
X = np.linspace(-4, 3.875, 64, dtype="float32")
FACTORS = np.arange(64, dtype="float32")


def context_node(x: str, y: str, **attributes: object) -> bytes:
    """Multiplies by FACTORS."""
    usual = {"source": "TestNpu", "ep_cache_context": FACTORS.tobytes()}
    return ox.node("com.microsoft.EPContext", x, y, **usual | attributes)


def precompiled(dtype: str = "float32", **attributes: object) -> bytes:
    ports = [ox.value("x", [64], dtype)], [ox.value("y", [64], dtype)]
    return ox.model([context_node("x", "y", **attributes)], *ports, domains=["com.microsoft"])
