"""NumPy's arrays, which are transformed on the host."""

from typing import Any

import numpy

from fftune._layout import HOST, WIDEST_BYTES, Layout, element_strides, misalignment
from fftune._libraries.base import Array, Library
from fftune._native import numpy_address
from fftune._operation import Shape

as_array = numpy.asarray
# A cache line, so that no vector access to a work buffer straddles two.
_WORK_ALIGNMENT = 64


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
            return Layout(shape, None, dtype.name, HOST)
        steps = element_strides(shape, strides, dtype.itemsize)
        return Layout(shape, steps, dtype.name, HOST).placed(remainder, dtype.itemsize)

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

    def copy(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype, order="C")


LIBRARY = NumPy()
