"""Times as people type them, and URLs as they may be shown."""

import re

# Greedy, because people paste passwords with an unescaped @ or / in them.
_PASSWORD = re.compile(r"^((?:[^:/]*://)?[^:/]*:)(?!//).*@", re.DOTALL)
_SECRET_PARAMETER = re.compile(r"([?&;/_][\w.-]*(?:pass|pwd|token|key|secret|auth|sig)[\w.-]*=)[^&]*", re.IGNORECASE)


def masked(url: str) -> str:
    """The URL without its password, or the parameters that serve as one."""
    return _SECRET_PARAMETER.sub(r"\1***", _PASSWORD.sub(r"\1***@", url))


def read_seconds(text: str) -> float:
    """The seconds in a time such as 90.5, 1:30.5 or 0:01:30.5."""
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?|\d*[.,]\d+)([eE][-+]?\d\d?)?", text):
        raise ValueError(f"{text!r} is not a time such as 90.5, 1:30.5 or 0:01:30.5")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(text.replace(",", ".").split(":"))))
