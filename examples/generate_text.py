"""Answers a question with SmolLM2, token by token.

    pip install tokenizers
    python generate_text.py model.onnx tokenizer.json "What is an oarlock?"

Both files are published as HuggingFaceTB/SmolLM2-135M-Instruct. Other decoders work
too, as Optimum or ONNX Runtime GenAI exports them, if they share its chat format.
"""

import argparse
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import oarlock


def generate(model: oarlock.Model, prompt: list[int]) -> Iterator[int]:
    """Yields the likeliest next token, without end."""
    inputs = {var.name: var for var in model.inputs}
    past = [name for name in inputs if name.startswith("past_key_values")]
    # The cache stays in the stream, and grows in place.
    stream = model.stream({n.replace("past_key_values", "present"): n for n in past})
    feeds: dict[str, object] = {}
    for name in past:
        shape: Any = inputs[name].shape
        feeds[name] = np.zeros((1, shape[1], 0, shape[3]), inputs[name].dtype)
    tokens, seen = prompt, 0
    while True:
        feeds["input_ids"] = [tokens]
        feeds["attention_mask"] = np.ones((1, seen + len(tokens)), np.int64)
        if "position_ids" in inputs:
            feeds["position_ids"] = seen + np.arange(len(tokens))[None]
        [logits] = stream.run(feeds)
        feeds, seen, tokens = {}, seen + len(tokens), [int(logits[0, -1].argmax())]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "tokenizer", "question"):
        parser.add_argument(name)
    parser.add_argument("--tokens", type=int, default=200, help="the most to write")
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_file(arguments.tokenizer)
    chat = f"<|im_start|>user\n{arguments.question}<|im_end|>\n<|im_start|>assistant\n"
    tokens = generate(oarlock.load(arguments.model), tokenizer.encode(chat).ids)
    end = tokenizer.token_to_id("<|im_end|>")
    text = DecodeStream(skip_special_tokens=True)
    for token in islice(takewhile(lambda t: t != end, tokens), arguments.tokens):
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
