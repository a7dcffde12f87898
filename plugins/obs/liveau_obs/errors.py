"""What can go wrong between liveau and OBS."""

import json
from collections.abc import Iterable
from difflib import get_close_matches

from liveau import LiveauError


class ObsError(LiveauError):
    """OBS cannot be used, and waiting will not help."""


class PasswordError(ObsError):
    """OBS wants a password that we do not have."""


class UnavailableError(ObsError):
    """OBS, or the camera in it, is not there now but may come back."""


class MissingError(UnavailableError):
    """The connection is good, but OBS is still loading or lacks a source that we need."""


class RefusedError(MissingError):
    """OBS refused a request, usually because the user has just renamed or removed what it names."""


class RulesError(LiveauError):
    """The rules file has a mistake."""


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def choices(wanted: str, names: Iterable[str]) -> str:
    """The end of a message about a name that is not among `names`."""
    by_spelling = {name.casefold(): name for name in names}
    if close := get_close_matches(wanted.casefold(), by_spelling, 1, 0.7):
        return f"did you mean {quoted(by_spelling[close[0]])}?"
    return f"the choices are {', '.join(map(quoted, by_spelling.values()))}" if by_spelling else "there are none"
