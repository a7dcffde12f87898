"""The one way in which liveau compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

_LIBERTIES = {"reassoc", "contract"}


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own first imports all of its compiler and SciPy's LAPACK, a third of the time to a first result.

    Machine code from disk needs only Numba's memory manager.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def cache_folder(compiled: Callable[..., object]) -> str | None:
    return cast(str | None, cast(Any, compiled).stats.cache_path)


def is_cached(compiled: Callable[..., object]) -> bool:
    """Whether an earlier run left this kernel on disk."""
    folder = cache_folder(compiled)
    return folder is not None and any(Path(folder).glob(f"*.{compiled.__name__}-*.nbi"))
