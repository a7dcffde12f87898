"""The one way in which liveau compiles a function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile with Numba, cached on disk.

    Sums may be reordered, so that loops vectorise. NaN and infinity keep their meaning: they mark missing evidence.
    """
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    return cast(Function, numba.njit(**options)(function))


def is_cached(compiled: Callable[..., object]) -> bool:
    """Whether an earlier run left this kernel on disk."""
    return any(Path(cast(Any, compiled).stats.cache_path).glob(f"*.{compiled.__name__}-*.nbi"))


def exact_kernel(function: Function) -> Function:
    """Compile like `kernel`, but evaluate in the written order, for formulas arranged against cancellation."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
