"""The one way in which liveau compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

_LIBERTIES = {"reassoc", "contract"}


def kernel(function: Function) -> Function:
    """Compile with Numba, cached on disk.

    Sums may be reordered, so that loops vectorise. NaN and infinity keep their meaning: they mark missing evidence.
    """
    return _compiled(function, _LIBERTIES)


def exact_kernel(function: Function) -> Function:
    """Compile like `kernel`, but evaluate in the written order, for formulas arranged against cancellation."""
    return _compiled(function, set())


def inner_kernel(function: Function) -> Function:
    """Like `kernel`, for one that only kernels call and that makes no array. It compiles sooner."""
    return cast(Function, register_jitable(error_model="numpy", fastmath=_LIBERTIES, _nrt=False)(function))


def _compiled(function: Function, liberties: set[str]) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=liberties, no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # a read-only install without a home folder has nowhere to keep it
        compiled.enable_caching()
    return cast(Function, compiled)


def cache_folder(compiled: Callable[..., object]) -> str | None:
    return cast(str | None, cast(Any, compiled).stats.cache_path)


def is_cached(compiled: Callable[..., object]) -> bool:
    """Whether an earlier run left this kernel on disk."""
    folder = cache_folder(compiled)
    return folder is not None and any(Path(folder).glob(f"*.{compiled.__name__}-*.nbi"))
