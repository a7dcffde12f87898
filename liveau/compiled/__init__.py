"""The one way in which liveau compiles a function: with Numba, kept on disk for the next run."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

_REORDERED = {"reassoc", "contract"}  # LLVM's fast-math flags, without those that assume NaN and infinity away
_KERNEL_SOURCES = (
    "*.py",
    "compiled/*.py",
    "engine/**/*.py",
    "vision/**/*.py",
    "outputs/drawing.py",
    "training/cor/*.py",
    "training/tree/*.py",
)


def kernel(function: Function) -> Function:
    """Compile with Numba, cached on disk.

    Sums may be reordered, so that loops vectorise. NaN and infinity keep their meaning: they mark missing evidence.
    """
    return _compiled(function, _REORDERED)


def exact_kernel(function: Function) -> Function:
    """Compile like `kernel`, but evaluate in the written order, for formulas arranged against cancellation."""
    return _compiled(function, set())


def inner_kernel(function: Function) -> Function:
    """Like `kernel`, for one that only kernels call. It compiles sooner."""
    return cast(Function, register_jitable(error_model="numpy", fastmath=_REORDERED)(function))


def formula(function: Function) -> Function:
    """For a few lines that only kernels call. They become part of the caller's loop, in the written order."""
    return cast(Function, register_jitable(error_model="numpy", fastmath={"contract"}, forceinline=True)(function))


def cache_index(compiled: Any) -> Path | None:
    """A file that exists once this release's kernel is on disk. None if it cannot be kept."""
    if not (folder := compiled.stats.cache_path):
        return None
    return next(iter(_cached_files(compiled, "nbi")), Path(folder, "not compiled yet"))


def _compiled(function: Function, fastmath: set[str]) -> Function:
    # Numba notices a change in a kernel's own file only, though its code holds other files' kernels and constants.
    function.__qualname__ += f"_{_release()}"
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install without a home folder has nowhere to keep it
        return cast(Function, numba.njit(**options)(function))
    load_or_compile = compiled.compile

    def compile_despite_the_cache(signature: Any) -> Any:
        try:
            return load_or_compile(signature)
        except numba.NumbaError:
            raise
        except Exception as error:  # a damaged pickle can raise anything
            for path in _cached_files(compiled, "nb?"):
                with suppress(OSError):
                    path.unlink()
            if isinstance(error, OSError):
                _warn_once(f"Compiled code cannot be kept for the next run ({error.strerror}). See NUMBA_CACHE_DIR.")
            else:
                _warn_once("Compiled code on disk was damaged, and is being compiled again.")
        return load_or_compile(signature)  # after a failure to save, it is in memory already

    compiled.compile = compile_despite_the_cache
    return cast(Function, compiled)


def _cached_files(compiled: Any, suffix: str) -> list[Path]:
    function = compiled.py_func
    module = Path(function.__code__.co_filename).stem
    return list(Path(compiled.stats.cache_path).glob(f"{module}.{function.__qualname__}-*.{suffix}"))


@cache
def _release() -> str:
    package = Path(__file__).parents[1]
    sources = sorted(path for pattern in _KERNEL_SOURCES for path in package.glob(pattern))
    return hashlib.sha256(b"".join([numba.__version__.encode(), *map(Path.read_bytes, sources)])).hexdigest()[:8]


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("liveau").warning(message)
