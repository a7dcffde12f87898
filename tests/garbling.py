"""Seeded slips of the hand, for fuzzing the readers of typed files."""

import os
import re

import numpy as np

ROUNDS = int(os.environ.get("LIVEAU_FUZZ_ROUNDS", 150))
_SLIPS = [
    "", " ", "\n", "\r", ",", ";", "\t", '"', "'", "\0", "\\", "/", "..", "=", "[", "]]", "{", ":", "-1", "0", "1.5",
    "1e999", "nan", "inf", "9" * 30, "9" * 5000, "x" * 300, "[" * 2000, "\u00b2", "\u0663", "\u9854", "AU999", "true",
]  # fmt: skip


def garbled(text):
    """Versions of the text in which up to three words or signs are replaced, or have something put before them."""
    random, tokens = np.random.default_rng(0), re.findall(r"\w+|\W", text)
    slips = _SLIPS + tokens
    for _ in range(ROUNDS):
        changed = list(tokens)
        for place in random.integers(len(tokens), size=random.integers(1, 4)):
            slip = slips[random.integers(len(_SLIPS) if random.random() < 0.7 else len(slips))]
            changed[place] = slip + changed[place] * (random.random() < 0.3)
        yield "".join(changed)
