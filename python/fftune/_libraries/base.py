"""What fftune needs of an array library."""

import abc
import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from fftune import _numbers, _workers
from fftune._layout import Device, Layout
from fftune._operation import Operation, Shape

# An array of any library. None of them is required, so none can be named in a type.
Array = Any


def cut(x: Array, axis: int, start: int | None, end: int | None) -> Array:
    return x[(*(slice(None),) * axis, slice(start, end), ...)]


def half_turns(shape: Shape, axes: Shape, sign: int) -> Shape:
    return tuple(sign * (shape[axis] // 2) for axis in axes)


class Library(abc.ABC):
    # The library's own module.
    xp: Any
    # The type of its arrays, where it has just one.
    array_class: Any = None
    # Whether its allocator would hand out memory again that a captured graph still uses.
    frees_under_graphs = False
    has_mutable_arrays = True
    # What holds a bfloat16, and a complex number of two float16. A real type holds it as a pair.
    bfloat16 = _numbers.BFLOAT16_BITS
    complex32 = "float16"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A pickle or a copy refers to the one instance, by its name in its module."""
        return "LIBRARY"

    @abc.abstractmethod
    def inspect(self, x: Array) -> tuple[Any, int]:
        """A key that decides the array's layout and is quick to get, and the array's address."""

    @abc.abstractmethod
    def layout(self, signature: Any) -> Layout:
        """The layout that such a key stands for."""

    @abc.abstractmethod
    def address(self, x: Array) -> int: ...

    @abc.abstractmethod
    def empty(self, like: Array, shape: Shape, dtype: Any) -> Array:
        """A new packed array on the same device, from the library's allocator."""

    @abc.abstractmethod
    def copy(self, x: Array, dtype: str) -> Array:
        """A packed array of this type, which a plan can read."""

    def layout_of(self, x: Array) -> Layout:
        """It takes any array, concrete or not."""
        return self.layout(self.inspect(x)[0])

    def dtype(self, name: str) -> Any:
        return getattr(self.xp, name)

    def dtype_name(self, dtype: Any) -> str:
        return str(dtype.name)

    def nearest_type(self, dtype: str, like: Array) -> str:
        """The type, or one of half its size if the library lacks it on the array's device."""
        return dtype

    def promoted(self, x: Array) -> str:
        """What an array is transformed as."""
        stored = self.dtype_name(x.dtype)
        promoted = _numbers.promoted(stored)
        return stored if promoted == stored else self.nearest_type(promoted, x)

    def read_as(self, x: Array, like: str) -> str:
        """Its own type if a plan in the precision of `like` can read that, and else its copy's."""
        stored = self.dtype_name(x.dtype)
        # Python's objects may be complex.
        return like if stored == "object" else _numbers.read_as(stored, like)

    def scratch(self, like: Array, size: int) -> Array:
        return self.empty(like, (size,), self.xp.uint8)

    def allocator(self, packed: Layout) -> Callable[[Array], Array]:
        """`empty` for one layout, with all that can be looked up beforehand."""
        shape, dtype = packed.shape, self.dtype(packed.dtype)
        return lambda like: self.empty(like, shape, dtype)

    def would_fault(self, x: Array) -> bool:
        """Whether the array is so unaligned that the library's own kernels could fault."""
        return False

    def assign(self, out: Array, values: Array) -> None:
        """Copies between arrays of one type, however they are aligned."""
        if self.would_fault(out) or self.would_fault(values):
            out, values = self.in_pieces(out), self.in_pieces(values)
        out[...] = values

    def in_pieces(self, x: Array) -> Array:
        """A view with one more axis, of elements so small that they are aligned."""
        return x[..., None].view(self.xp.uint8)

    def aligned(self, x: Array) -> Array:
        """The array, or a copy if the library could not compute with it."""
        if not self.would_fault(x):
            return x
        fresh = self.empty(x, x.shape, x.dtype)
        self.assign(fresh, x)
        return fresh

    def stream_getter(self, device: Device) -> Callable[[], int | None]:
        """What gives the device's current stream. Without one, calls wait for their result."""
        return lambda: None

    def default_threads(self) -> int:
        return _workers.get_workers()

    def filled(self, fresh: Array, value: float) -> Array:
        fresh[...] = value
        return fresh

    def full(self, like: Array, shape: Shape, dtype: Any, value: float) -> Array:
        return self.filled(self.empty(like, shape, dtype), value)

    def conjugate(self, x: Array) -> Array:
        return self.xp.conj(x)

    def permuted(self, x: Array, order: Sequence[int]) -> Array:
        return x.transpose(order)

    def broadcast(self, x: Array, shape: Shape) -> Array:
        return x if x.shape == shape else self.xp.broadcast_to(x, shape)

    def shifted(self, x: Array, axes: Shape, sign: int) -> Array:
        """Rolled by half of each axis, forwards or backwards."""
        return self.xp.roll(self.aligned(x), half_turns(x.shape, axes, sign), axis=axes)

    def flipped(self, x: Array, axes: Shape) -> Array:
        return self.xp.flip(x, axis=axes)

    def joined(self, parts: list[Array], axis: int) -> Array:
        return self.xp.concatenate(parts, axis=axis)

    def frames(self, signal: Array, extent: int, hop: int, axis: int = 0) -> Array:
        """The axis becomes two, of rows that start `hop` apart in it. If possible it is a view."""
        shape, strides = list(signal.shape), list(signal.strides)
        shape[axis : axis + 1] = (shape[axis] - extent) // hop + 1, extent
        strides.insert(axis, hop * strides[axis])
        return self.xp.lib.stride_tricks.as_strided(signal, shape, strides)

    def converted(self, x: Array, dtype: str) -> Array:
        """Unlike `copy`, it keeps gradients, and returns the array itself where it can."""
        return x.astype(dtype, copy=False)

    def wide_types(self) -> contextlib.AbstractContextManager[Any]:
        """Within it, the library has float64 and int64 if it can."""
        return contextlib.nullcontext()

    def can_read(self, x: Array) -> bool:
        """Whether what is computed next may depend on the array's values."""
        return True

    def start_check(
        self, holds: Array, error: type[Exception], message: str
    ) -> Callable[[Array], Array]:
        """Gives what passes a result on if all of an array is true, and else raises the error. Work
        that is started before that is called need not be waited for."""

        def finish(result: Array) -> Array:
            if not self.xp.all(holds):
                raise error(message)
            return result

        return finish

    def own_copy(self, x: Array) -> Array:
        """This process's, of an array that all processes hold whole."""
        return x

    def would_gather(self, x: Array, axis: int) -> bool:
        """Whether the library gathers a sharded array to cut, join or turn it along this axis."""
        return False

    def is_writable(self, x: Array) -> bool:
        return self.has_mutable_arrays

    def make_room(self, out: Array, shape: Shape) -> None:  # noqa: B027
        """Resizes an empty array, if the library's own functions do that to their `out`."""

    def note_written(self, x: Array) -> None:  # noqa: B027
        """Called after a plan has written a caller's array."""

    def is_concrete(self, x: Array) -> bool:
        """Whether the array's memory and values can be used, and no tracer stands in between."""
        return True

    def has_symbolic_shape(self, x: Array) -> bool:
        """Whether a tracer leaves some of its lengths open."""
        return False

    def full_convolution(self, first: Array, second: Array, axes: Shape) -> Array:
        """Of arrays of one type, with symbolic shapes."""
        raise NotImplementedError

    def is_traced(self, x: Array) -> bool:
        """Whether the library must see the operation, for gradients or for a compiler."""
        return False

    def number(self, like: Array, value: complex, dtype: str) -> Array:
        """An array with no dimension. This and the next are for libraries with derivatives."""
        raise NotImplementedError

    def overlapped(self, frames: Array, hop: int, axis: int) -> Array:
        """The adjoint of `frames`, which adds the rows up in a signal."""
        raise NotImplementedError

    def trace(self, operation: Operation, x: Array, operands: Sequence[Array]) -> Array:
        raise NotImplementedError
