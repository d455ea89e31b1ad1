"""CuPy's arrays, on its current stream and from its memory pool."""

from collections.abc import Callable
from typing import Any

import cupy

from fftune._layout import WIDEST_BYTES, Device, Layout, element_strides, misalignment
from fftune._libraries.base import Array, Library
from fftune._operation import Shape

_BACKEND = "hip" if cupy.cuda.runtime.is_hip else "cuda"


class CuPy(Library):
    xp = cupy
    array_class = cupy.ndarray
    frees_under_graphs = True

    def inspect(self, x: Array) -> tuple[Any, int]:
        memory = x.data
        address = memory.ptr
        remainder = address % WIDEST_BYTES and misalignment(address, x.itemsize)
        return (x.shape, x.strides, x.dtype, memory.device_id, remainder), address

    def layout(self, signature: Any) -> Layout:
        shape, strides, dtype, number, remainder = signature
        steps = element_strides(shape, strides, dtype.itemsize)
        # An empty array has no memory, and so no device.
        layout = Layout(shape, steps, dtype.name, Device(_BACKEND, max(0, number)))
        return layout.placed(remainder, dtype.itemsize)

    def address(self, x: Array) -> int:
        return x.data.ptr  # type: ignore[no-any-return]

    def empty(self, like: Array, shape: Shape, dtype: Any) -> Array:
        with like.device:
            return cupy.ndarray(shape, dtype)

    def copy(self, x: Array, dtype: str) -> Array:
        with x.device:
            packed = cupy.ndarray(x.shape, dtype)
            packed[...] = self.aligned(x)
            return packed

    def would_fault(self, x: Array) -> bool:
        return any(each % x.itemsize for each in (x.data.ptr, *x.strides))

    def assign(self, out: Array, values: Array) -> None:
        with out.device:
            super().assign(out, values)

    def filled(self, fresh: Array, value: float) -> Array:
        with fresh.device:
            return super().filled(fresh, value)

    def stream_getter(self, device: Device) -> Callable[[], int]:
        return lambda: cupy.cuda.get_current_stream(device.number).ptr


LIBRARY = CuPy()
