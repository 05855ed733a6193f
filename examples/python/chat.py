#!/usr/bin/env python3
"""Chat with a language model that speaks ChatML, such as SmolLM2 or Qwen. Needs `tokenizers`.

python3 chat.py model.onnx tokenizer.json
"""

import argparse
import sys

import nnd
import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("tokenizer")
parser.add_argument("--max-tokens", type=int, default=256, help="of one answer")
args = parser.parse_args()

tokenizer = Tokenizer.from_file(args.tokenizer)
model = nnd.load(args.model, priority="low", state=True)
end = tokenizer.token_to_id("<|im_end|>")


def likeliest_after(tokens: list[int]) -> int:
    """Adds `tokens` to the conversation."""
    positions = np.arange(model.state_length + len(tokens))[None]
    known = {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones_like(positions),
        "position_ids": positions[:, -len(tokens) :],
    }
    logits = model.run([known[port.name] for port in model.inputs])["logits"]
    return int(logits[0, -1].argmax())


for line in sys.stdin:
    closing = "<|im_end|>\n" if model.state_length else ""
    prompt = f"{closing}<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"
    token, text = likeliest_after(tokenizer.encode(prompt).ids), DecodeStream()
    for _ in range(args.max_tokens):
        if token == end:
            break
        print(text.step(tokenizer, token) or "", end="", flush=True)
        token = likeliest_after([token])
    print()
