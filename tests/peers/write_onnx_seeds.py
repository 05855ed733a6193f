"""Write the models of onnx's node tests to a folder, as a corpus for onnx_fuzz.

Each is written twice: as it is, and with all inputs but the first as constants.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

MAX_BYTES = 4096


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for test in load_model_tests(kind="node"):
        graph = test.model.graph
        plain = test.model.SerializeToString()
        for port, given in list(zip(graph.input, test.data_sets[0][0], strict=True))[1:]:
            if isinstance(given, np.ndarray | np.generic):
                graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(given), port.name))
        for suffix, content in (("", plain), ("_constant", test.model.SerializeToString())):
            if len(content) <= MAX_BYTES:
                (folder / f"{test.name}{suffix}.onnx").write_bytes(content)


if __name__ == "__main__":
    main()
