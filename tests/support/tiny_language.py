"""Language models of one layer, which keep their past in the two usual ways."""

import numpy as np
import onnx_files as ox

WORDS, CONTEXT, SIZE = 40, 3000, 16


def model(fused, size=SIZE):
    """With `fused`, GroupQueryAttention keeps the past. Otherwise Concat does."""
    random = np.random.default_rng(0)
    angles = np.outer(np.arange(CONTEXT), 0.5 ** np.arange(8))
    constants = {
        "table": random.normal(size=(WORDS, 4 * size)).astype(np.float32),
        "cos": np.cos(angles).astype(np.float32),
        "sin": np.sin(angles).astype(np.float32),
        "one": np.int64([1]),
        "heads": np.int64([0, 0, 4, size]),
        "flat": np.int64([0, 0, 4 * size]),
    }
    pasts = ["past_key_values.0.key", "past_key_values.0.value"]
    presents = ["present.0.key", "present.0.value"]
    nodes = [ox.node("Gather", "table input_ids", "x")]
    if fused:
        nodes += [
            # As where keys are normalized, the size of a head has to pass through reshapes.
            ox.node("Reshape", "x heads", "split"),
            ox.node("Reshape", "split flat", "packed"),
            ox.node("ReduceSum", "attention_mask one", "count", keepdims=0),
            ox.node("Sub", "count one", "last"),
            ox.node("Cast", "last", "last32", to=6),
            ox.node("Shape", "attention_mask", "total", start=1),
            ox.node("Cast", "total", "total32", to=6),
            ox.node(
                "com.microsoft.GroupQueryAttention",
                f"packed _ _ {' '.join(pasts)} last32 total32 cos sin",
                f"logits {' '.join(presents)}",
                num_heads=2,
                kv_num_heads=1,
                do_rotary=1,
            ),
        ]
    else:
        nodes += [
            ox.node("Reshape", "x heads", "split"),
            ox.node("Transpose", "split", "new", perm=[0, 2, 1, 3]),
            ox.node("Concat", f"{pasts[0]} new", presents[0], axis=2),
            ox.node("Concat", f"{pasts[1]} new", presents[1], axis=2),
            ox.node("Transpose", presents[0], "keys", perm=[0, 1, 3, 2]),
            ox.node("MatMul", "new keys", "scores"),
            ox.node("Softmax", "scores", "weights"),
            ox.node("MatMul", f"weights {presents[1]}", "mixed"),
            ox.node("Transpose", "mixed", "by_token", perm=[0, 2, 1, 3]),
            ox.node("Reshape", "by_token flat", "logits"),
        ]
    past_shape = ["batch", 1 if fused else 4, "past", "size" if fused else size]
    inputs = [
        ox.value("input_ids", ["batch", "tokens"], "int64"),
        ox.value("attention_mask", ["batch", "total"], "int64"),
        *(ox.value(name, past_shape) for name in pasts),
    ]
    outputs = [ox.value(name) for name in ("logits", *presents)]
    weights = [ox.tensor(*pair) for pair in constants.items()]
    return ox.model(nodes, inputs, outputs, weights, domains=["com.microsoft"])
