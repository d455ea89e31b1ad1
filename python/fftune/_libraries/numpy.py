"""NumPy's arrays, which are transformed on the host."""

import functools
from typing import Any

import numpy

from fftune._layout import HOST, WIDEST_BYTES, Layout, element_strides, misalignment
from fftune._libraries.base import Array, Library
from fftune._native import numpy_address
from fftune._operation import Shape

as_array = numpy.asarray
# A cache line, so that no vector access to a work buffer straddles two.
_WORK_ALIGNMENT = 64
# NumPy transposes an element at a time, which is slow once an array has left a core's caches.
# So a larger one goes in slabs, each of which is first gathered as it lies.
_CACHED_BYTES = 1 << 19
_SLAB_BYTES = 1 << 15


@functools.lru_cache(maxsize=64)
def _name(dtype: numpy.dtype[Any]) -> str:
    """NumPy works it out anew each time, which takes as long as a small transform."""
    return str(dtype.name)


def _axis_of_slabs(x: Array) -> int | None:
    """The longest that is the fastest neither in the array nor in C's order, if those differ."""
    if x.nbytes <= _CACHED_BYTES:
        return None
    axes = [axis for axis, length in enumerate(x.shape) if length > 1]
    fastest = min(axes, key=lambda axis: (abs(x.strides[axis]) or x.nbytes, -axis))
    others = [axis for axis in axes[:-1] if axis != fastest != axes[-1]]
    return max(others, key=lambda axis: x.shape[axis], default=None)


class NumPy(Library):
    xp = numpy
    array_class = numpy.ndarray

    def inspect(self, x: Array) -> tuple[Any, int]:
        address = numpy_address(x)
        remainder = address % WIDEST_BYTES and misalignment(address, x.itemsize)
        return (x.shape, x.strides, x.dtype, remainder), address

    def layout(self, signature: Any) -> Layout:
        shape, strides, dtype, remainder = signature
        if not (dtype.isnative and dtype.kind in "fcuibV"):
            return Layout(shape, None, _name(dtype), HOST)
        steps = element_strides(shape, strides, dtype.itemsize)
        return Layout(shape, steps, _name(dtype), HOST).placed(remainder, dtype.itemsize)

    def address(self, x: Array) -> int:
        return numpy_address(x)

    def empty(self, like: Array, shape: Shape, dtype: Any) -> Array:
        return numpy.empty(shape, dtype)

    def scratch(self, like: Array, size: int) -> Array:
        padded = numpy.empty(size + _WORK_ALIGNMENT, numpy.uint8)
        return padded[-numpy_address(padded) % _WORK_ALIGNMENT :]

    def is_writable(self, x: Array) -> bool:
        return bool(x.flags.writeable)

    def dtype(self, name: str) -> Any:
        return numpy.dtype(name)

    def dtype_name(self, dtype: Any) -> str:
        return _name(dtype)

    def copy(self, x: Array, dtype: str) -> Array:
        axis = _axis_of_slabs(x)
        if axis is None:
            return x.astype(dtype, order="C")
        result = numpy.empty(x.shape, dtype)
        thickness = max(1, _SLAB_BYTES * x.shape[axis] // x.nbytes)
        for start in range(0, x.shape[axis], thickness):
            slab = (slice(None),) * axis + (slice(start, start + thickness),)
            result[slab] = x[slab].copy(order="K")
        return result


LIBRARY = NumPy()
