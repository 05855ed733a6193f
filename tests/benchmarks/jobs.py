"""Users' jobs whose shapes change at every call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Arrays = dict[str, Array]
Call = Callable[[Arrays], Arrays]
"""One inference, from inputs by name to outputs by name."""


@dataclass(frozen=True)
class Job:
    name: str
    """Also that of its model, as scripts/export-models writes it."""
    run: Callable[[Call], list[Array]]
    """Does the whole job, and returns its answers."""
    tolerance: float
    """Of the median answer's error, relative to its norm."""
    outlier_factor: float = 1
    """How much further off any answer may be."""


def sentence(tokens: int) -> Arrays:
    ids = np.random.default_rng(tokens).integers(1000, 20000, (1, tokens))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}


def embed_sentences(call: Call) -> list[Array]:
    lengths = np.clip(np.random.default_rng(0).lognormal(3.2, 0.7, 150), 4, 160).astype(int)
    return [call(sentence(tokens))["last_hidden_state"].mean(axis=1) for tokens in lengths]


def speak(call: Call) -> list[Array]:
    """With no noise, so that engines can be compared."""
    random = np.random.default_rng(0)
    sounds = []
    for phonemes in (31, 58, 44, 73, 22, 65, 39, 81, 50, 27):
        # Piper puts a pad after each phoneme, between marks for the beginning and the end.
        ids = np.zeros((1, 2 * phonemes + 3), np.int64)
        ids[0, ::2] = [1, *random.integers(14, 39, phonemes), 2]
        lengths, scales = np.array([ids.shape[1]]), np.array([0, 1, 0], np.float32)
        sounds.append(call({"input": ids, "input_lengths": lengths, "scales": scales})["output"])
    return sounds


def past_of(outputs: Arrays, part: str = "") -> Arrays:
    return {
        name.replace("present", "past_key_values"): value
        for name, value in outputs.items()
        if name.startswith("present") and part in name
    }


def generate(call: Call) -> list[Array]:
    """64 tokens after a prompt of 16. They are given, so that no near tie parts the engines."""
    tokens = np.random.default_rng(0).integers(100, 20000, (1, 16 + 63))
    past = {
        f"past_key_values.{layer}.{kind}": np.zeros((1, 3, 0, 64), np.float32)
        for layer in range(30)
        for kind in ("key", "value")
    }
    answers = []
    for begin, end in [(0, 16), *((at, at + 1) for at in range(16, tokens.shape[1]))]:
        outputs = call(
            {
                "input_ids": tokens[:, begin:end],
                "attention_mask": np.ones((1, end), np.int64),
                "position_ids": np.arange(begin, end)[None],
                **past,
            }
        )
        past = past_of(outputs)
        answers.append(outputs["logits"][0, -1].copy())
    return answers


def transcribe(call: Call) -> list[Array]:
    """40 tokens after the four that say what to do."""
    random = np.random.default_rng(0)
    tokens = np.array([[50258, 50259, 50359, 50363, *random.integers(100, 20000, 39)]])
    inputs = {
        f"past_key_values.{layer}.{side}.{kind}": np.zeros((1, 6, 0, 64), np.float32)
        for layer in range(4)
        for side in ("decoder", "encoder")
        for kind in ("key", "value")
    }
    inputs["encoder_hidden_states"] = random.standard_normal((1, 1500, 384), np.float32)
    answers = []
    for begin, end in [(0, 4), *((at, at + 1) for at in range(4, tokens.shape[1]))]:
        inputs["input_ids"] = tokens[:, begin:end]
        inputs["use_cache_branch"] = np.array([begin > 0])
        outputs = call(inputs)
        inputs |= past_of(outputs, "decoder" if begin > 0 else "")
        answers.append(outputs["logits"][0, -1].copy())
    return answers


JOBS = [
    Job("minilm", embed_sentences, 1e-4),
    # Each layer rounds its input to 8 bits, and a last bit can decide that. With its optimizer off,
    # ONNX Runtime differs from itself by 0.11 on a few sentences.
    Job("minilm_quantized", embed_sentences, 1e-4, 2000),
    Job("piper", speak, 1e-2),
    Job("smollm2", generate, 1e-4),
    Job("whisper_tiny_decoder", transcribe, 1e-4),
]
