"""The files that come with liveau, outputs that appear whole or not at all, and telling that a file has changed."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from liveau.errors import OutputError

MODELS = Path(__file__).with_name("models")
DEMO_CLIP = MODELS / "demo.mp4"
PRETRAINED_APPEARANCE = MODELS / "appearance.npz"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """What the system refuses in this block is reported as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        # Windows refuses to replace a file that a program such as Excel has open.
        in_use = isinstance(error, PermissionError) and error.filename2 is not None
        advice = ": if a program has it open, close it and run again" * in_use
        raise OutputError(f"cannot write {path}: {error.strerror or error}{advice}") from error


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which takes its place if the block ends well."""
    partial = path.with_name(f".{path.name[-50:]}.{secrets.token_hex(4)}.partial")  # process ids repeat on a cluster
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def state_of(path: Path) -> tuple[int, int]:
    """Size and time of last change. A file that cannot be reached is reported by whoever reads it."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return 0, 0
    return status.st_size, status.st_mtime_ns


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def appearance_digest() -> str:
    """Names the network behind `appearance` and `descriptor`. Stored values mean nothing beside another network's."""
    return sha256_of(PRETRAINED_APPEARANCE)
