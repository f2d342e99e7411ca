"""Loops over bytes: Python with Cython's annotations, compiled when the package is built.

Every module also runs uncompiled, with the same results. A kernel works on buffers that its caller owns, releases the
GIL, and returns counts and row indexes. A release build checks no bounds, so each docstring states the capacities
that the caller must provide. Besides those, every `Bytes` buffer must extend PADDING bytes past the last byte in use,
since kernels read and write whole words.
"""

try:
    from mrtools.kernels import _cython_runtime  # type: ignore[attr-defined]  # noqa: F401
except ImportError as error:  # The sources would import, and run a thousand times slower.
    raise ImportError(f"the kernels in {__path__[0]} are not compiled; run make there, or reinstall mrtools") from error
