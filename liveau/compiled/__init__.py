"""The one way in which liveau compiles a function."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

_LIBERTIES = {"reassoc", "contract"}
_KERNEL_SOURCES = "*.py", "compiled/*.py", "engine/**/*.py", "vision/*.py", "training/cor/*.py", "training/tree/*.py"


@cache
def _release() -> str:
    package = Path(__file__).parents[1]
    sources = sorted(path for pattern in _KERNEL_SOURCES for path in package.glob(pattern))
    return hashlib.sha256(b"".join([numba.__version__.encode(), *map(Path.read_bytes, sources)])).hexdigest()[:8]


class _ReleaseFiles(CompileResultCacheImpl):  # type: ignore[misc]
    """Numba notices a change in a kernel's own file only, though its code holds other files' kernels and constants."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{_release()}"


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own first imports all of its compiler and SciPy's LAPACK, a third of the time to a first result.

    Machine code from disk needs only Numba's memory manager.
    """

    _impl_class = _ReleaseFiles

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


def cache_index(compiled: Callable[..., object]) -> Path | None:
    """The file that exists once this release's kernel is on disk. None if it cannot be kept."""
    kept = cast(Any, compiled)._cache
    return Path(kept.cache_path, f"{kept._impl.filename_base}.nbi") if kept.cache_path else None
