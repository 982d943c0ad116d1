"""How kernels are compiled and cached."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import xxhash
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic

from linkcast.progress import logger

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices a change to a kernel's own file, but not to the files of the kernels that it calls.
_SOURCES = xxhash.xxh32_hexdigest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
# Kernels work in arrays that Python allocated. Without its runtime Numba counts no references in inner loops.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL."""
    function.__qualname__ += f"-{_SOURCES}"
    compiled: Function = numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    return compiled


def allocating(function: Function) -> Function:
    """A kernel that may make its own arrays and lists, for work outside the inner loops of a forecast."""
    function.__qualname__ += f"-{_SOURCES}"
    compiled: Function = numba.njit(function, nogil=True, cache=True, error_model="numpy")
    return compiled


def helper(function: Function) -> Function:
    """A compiled function that only kernels call."""
    compiled: Function = numba.extending.register_jitable(no_cpython_wrapper=True, **_OPTIONS)(function)
    return compiled


def inlined(function: Function) -> Function:
    """A small helper for inner loops. Its sums may be reordered to use vector instructions."""
    options = {"forceinline": True, "fastmath": {"reassoc", "contract"}, **_OPTIONS}
    compiled: Function = numba.extending.register_jitable(no_cpython_wrapper=True, **options)(function)
    return compiled


def _pointer_to(element: Any) -> Callable[[int], Any]:
    def cast(_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return numba.types.CPointer(element)(address), generate

    pointer: Callable[[int], Any] = intrinsic(cast)
    return pointer


int64_at = _pointer_to(numba.int64)
int32_at = _pointer_to(numba.int32)
float32_at = _pointer_to(numba.float32)


def _prefetch(_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer, word = builder.inttoptr(arguments[0], cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(0), word(3), word(1)])  # To read, into every level, as data

    return numba.void(numba.int64), generate


prefetch: Callable[[int], None] = intrinsic(_prefetch)  # Starts loading an address, valid or not, without waiting.


@inlined
def scatter(key: int, size: int) -> int:
    """A slot below `size` for a key, by Fibonacci hashing."""
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(((mixed >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32))  # type: ignore[return-value]


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("linkcast"):
            self.announced = True
            logger.info("Compiling kernels for this machine. Later runs skip this step.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
