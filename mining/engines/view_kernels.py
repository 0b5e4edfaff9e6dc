"""Kernels that allocate no array."""

from typing import Any

from mining.engines.kernels import Function, kernel


def view_kernel(function: Function, **options: Any) -> Function:
    """Compile a kernel that allocates no array, and so can skip the slow counting of references."""
    return kernel(function, _nrt=False, **options)


def inner_kernel(function: Function, **options: Any) -> Function:
    """Compile a `view_kernel` that only other kernels call. It divides by zero as numpy does."""
    return view_kernel(
        function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )


def inlined(function: Function) -> Function:
    """Compile an `inner_kernel` into each of its callers."""
    return inner_kernel(function, forceinline=True)
