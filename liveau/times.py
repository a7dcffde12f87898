"""Times as people type them."""

import re


def read_seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?|\d*[.,]\d+)([eE][-+]?\d\d?)?", text):
        raise ValueError(f"{text!r} is not a time such as 90.5, 1:30.5 or 0:01:30.5")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(text.replace(",", ".").split(":"))))
