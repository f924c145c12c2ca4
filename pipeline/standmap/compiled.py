"""How numeric kernels are compiled: cached on disk, and free of the GIL so that threads can share cores."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call. Division by zero gives inf or NaN, as in numpy, which lets loops vectorise."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it.

    Keep it in its callers' file: numba's cache notices changes to that file only.
    """
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
