"""One conversation with SmolLM2 in 4 bits, in nnd and in each peer."""

from pathlib import Path
from typing import Literal, Protocol

import numpy as np

Priority = Literal["low", "medium"]

CONTEXT = 2304
VOCABULARY = 49152
TOKENS = np.random.default_rng(0).integers(100, VOCABULARY, (1, CONTEXT))
MASK = np.ones_like(TOKENS)


class Talker(Protocol):
    def __init__(self, folder: Path, threads: int, priority: Priority = "medium") -> None: ...

    def say(self, first: int, end: int) -> int:
        """Feeds those of TOKENS, forgetting any from `first` on. Returns the likeliest next."""


class Nnd:
    def __init__(self, folder: Path, threads: int, priority: Priority = "medium") -> None:
        import nnd

        self.model = nnd.load(
            folder / "smollm2_int4.onnx", None, threads, priority=priority, state=True
        )

    def say(self, first: int, end: int) -> int:
        self.model.truncate_state(first)
        return int(self.model.run([TOKENS[:, first:end], MASK[:, :end]])[0][0, -1].argmax())


class OnnxRuntime:
    """Past and present share their buffers, as in onnxruntime-genai."""

    def __init__(self, folder: Path, threads: int, priority: Priority = "medium") -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(folder / "smollm2_int4.onnx", options)
        self.binding = self.session.io_binding()
        self.pasts = []
        for port in self.session.get_inputs()[2:]:
            past = np.zeros((1, port.shape[1], CONTEXT, 64), np.float32)
            value = onnxruntime.OrtValue.ortvalue_from_numpy(past)
            self.binding.bind_ortvalue_input(port.name, value)
            self.binding.bind_ortvalue_output(
                port.name.replace("past_key_values", "present"), value
            )
            self.pasts.append(value)
        self.logits = np.empty((512, VOCABULARY), np.float32)

    def say(self, first: int, end: int) -> int:
        self.binding.bind_cpu_input("input_ids", TOKENS[:, first:end])
        self.binding.bind_cpu_input("attention_mask", MASK[:, :end])
        shape = (1, end - first, VOCABULARY)
        self.binding.bind_output("logits", "cpu", 0, np.float32, shape, self.logits.ctypes.data)
        self.session.run_with_iobinding(self.binding)
        return int(self.logits[end - first - 1].argmax())


class LlamaCpp:
    """It computes the logits of the last token only."""

    def __init__(self, folder: Path, threads: int, priority: Priority = "medium") -> None:
        import llama_cpp

        self.model = llama_cpp.Llama(
            str(folder / "smollm2_q4_0.gguf"),
            n_ctx=CONTEXT,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=True,
            verbose=False,
        )
        self.last_logits = lambda: llama_cpp.llama_get_logits_ith(self.model.ctx, -1)

    def say(self, first: int, end: int) -> int:
        self.model.n_tokens = first
        self.model.eval(TOKENS[0, first:end].tolist())
        return int(np.ctypeslib.as_array(self.last_logits(), (VOCABULARY,)).argmax())
