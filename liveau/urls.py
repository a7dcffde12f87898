"""URLs as they may be shown."""

import re

# Greedy, because people paste passwords with an unescaped @ or / in them.
_PASSWORD = re.compile(r"^((?:[^:/]*://)?[^:/]*:)(?!//).*@", re.DOTALL)
_SECRET_PARAMETER = re.compile(r"([?&;/_][\w.-]*(?:pass|pwd|token|key|secret|auth|sig)[\w.-]*=)[^&]*", re.IGNORECASE)


def masked(url: str) -> str:
    """The URL without its password, or the parameters that serve as one."""
    return _SECRET_PARAMETER.sub(r"\1***", _PASSWORD.sub(r"\1***@", url))
