"""SmolLM2 in 4 bits against ONNX Runtime. scripts/export-models makes it at its first use."""

import sys
from pathlib import Path

import nnd
import numpy as np
import pytest
from harness import BUILD, ROOT, TOOLS, run
from onnx_peer import session
from tokenizers import Tokenizer

MODEL = TOOLS / "models/smollm2_int4.onnx"
TOKENIZER = MODEL.with_name("smollm2_tokenizer.json")
# Rounded activations make noise, which in a short text moves the perplexity by 1%.
TEXT = Path("/usr/share/common-licenses/GPL-3").read_text()[:4000]


@pytest.fixture(scope="module", autouse=True)
def exported():
    run(sys.executable, ROOT / "scripts/export-models", "--only", MODEL.stem)


def perplexity(logits, tokens):
    logits = logits[0, :-1].astype(np.float64)
    right = np.take_along_axis(logits, tokens[0, 1:, None], 1)[:, 0]
    return np.exp(np.mean(np.logaddexp.reduce(logits, 1) - right))


@pytest.mark.parametrize("step", [1, 300])
def test_perplexity_is_onnx_runtimes(module_daemon, step):
    tokens = np.array([Tokenizer.from_file(str(TOKENIZER)).encode(" ".join(TEXT.split())).ids])
    mask, peer = np.ones_like(tokens), session(MODEL)
    inputs = {port.name: np.zeros((1, 3, 0, 64), np.float32) for port in peer.get_inputs()}
    (expected,) = peer.run(["logits"], {**inputs, "input_ids": tokens, "attention_mask": mask})
    model = nnd.load(MODEL, state=True)
    pieces = [
        model.run([tokens[:, first : first + step], mask[:, : first + step]])["logits"]
        for first in range(0, tokens.size, step)
    ]
    found, wanted = perplexity(np.concatenate(pieces, 1), tokens), perplexity(expected, tokens)
    print(f"{found:.3f} for {wanted:.3f}")
    assert found == pytest.approx(wanted, rel=0.01)


def test_the_chat_example_remembers(module_daemon, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    command = [sys.executable, ROOT / "examples/python/chat.py", MODEL, TOKENIZER]
    questions = "Hello, I live in Lisbon.\nWhich city do I live in?\n"
    first = run(*command, "--max-tokens", 30, input=questions.splitlines(True)[0]).stdout
    both = run(*command, "--max-tokens", 30, input=questions).stdout
    assert both.startswith(first)
    assert "Lisbon" in both[len(first) :]
