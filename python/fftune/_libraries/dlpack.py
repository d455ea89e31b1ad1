"""The arrays of any other library, through DLPack and the array API standard.

A result is a new array of that library, which is filled before anything else can see it.
"""

import ctypes
import functools
import importlib
from collections.abc import Sequence
from typing import Any

from fftune import _numbers
from fftune._layout import HOST, Device, Layout, element_strides, misalignment, packed_strides
from fftune._libraries.base import Array, Library
from fftune._operation import Shape

# DLPack's numbers for memory: the host's, CUDA's, pinned, ROCm's, pinned by ROCm, and managed.
_BACKENDS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 11: "cpu", 13: "cuda"}
# What it calls each back end's default stream.
_DEFAULT_STREAMS = {"cpu": None, "cuda": 1, "hip": 0}
_NARROWER = {"int64": "int32", "float64": "float32", "complex128": "complex64"}


class _Tensor(ctypes.Structure):
    """DLPack's `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
        ("type_lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


# From DLPack 1.0, a version, a context, a deleter and flags come before the `DLTensor`.
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _exported(x: Array, stream: int | None) -> object:
    """A capsule that describes the array. The library makes the stream wait for its contents."""
    try:
        return x.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:
        # This is how the protocol finds out that a library is older than 1.0.
        return x.__dlpack__(stream=stream)


def _device(x: Array) -> Device:
    memory, number = x.__dlpack_device__()
    if memory not in _BACKENDS:
        raise NotImplementedError(f"fftune cannot reach memory of DLPack's device type {memory}")
    return HOST if _BACKENDS[memory] == "cpu" else Device(_BACKENDS[memory], number)


class DLPack(Library):
    # JAX's, for one, are promised never to change.
    has_mutable_arrays = False

    def __init__(self, namespace: Any) -> None:
        self.xp = namespace
        if hasattr(namespace, "bfloat16"):
            self.bfloat16 = "bfloat16"

    def __reduce__(self) -> str | tuple[Any, ...]:
        return (_named, (self.xp.__name__,)) if type(self) is DLPack else super().__reduce__()

    def inspect(self, x: Array) -> tuple[Any, int]:
        layout, address = self._locate(x)
        # What integers become can change while a program runs, as it does in JAX.
        return (layout, _numbers.is_integer(layout.dtype) and self.promoted(x)), address

    def _locate(self, x: Array) -> tuple[Layout, int]:
        device = _device(x)
        # The capsule is only read, so it frees itself, and the array keeps the memory.
        capsule = _exported(x, _DEFAULT_STREAMS[device.backend])
        name = _capsule_name(capsule)
        tensor = _Tensor.from_address(_capsule_contents(capsule, name) + _TENSOR_OFFSETS[name])
        shape = tuple(tensor.shape[: tensor.rank])
        strides = tuple(tensor.strides[: tensor.rank]) if tensor.strides else packed_strides(shape)
        layout = Layout(shape, element_strides(shape, strides), self.dtype_name(x.dtype), device)
        address, size = tensor.data + tensor.byte_offset, -(-tensor.type_bits // 8)
        return layout.placed(misalignment(address, size), size), address

    def layout(self, signature: Any) -> Layout:
        return signature[0]  # type: ignore[no-any-return]

    def address(self, x: Array) -> int:
        return self._locate(x)[1]

    def _checked(self, fresh: Array, like: Array, dtype: Any) -> Array:
        """A plan uses the array by its address alone, so it must be just what was asked for."""
        name = self.xp.__name__
        if fresh.dtype != dtype:
            raise TypeError(f"this needs {dtype}, and {name} gave {fresh.dtype} for it")
        if 0 in fresh.shape:
            return fresh
        layout, wanted = self._locate(fresh)[0], _device(like)
        if layout.device != wanted:
            raise ValueError(
                f"the data is on {wanted}, and {name} allocates on {layout.device} for it"
            )
        if not layout.is_packed():
            raise NotImplementedError(f"{name} does not make packed, aligned arrays")
        return fresh

    def empty(self, like: Array, shape: Shape, dtype: Any) -> Array:
        return self._checked(self.xp.empty(shape, dtype=dtype, device=like.device), like, dtype)

    def copy(self, x: Array, dtype: str) -> Array:
        # The standard has no word for the order in memory, but a new flat array has only one.
        flat = self.xp.astype(self.xp.reshape(x, (-1,)), self.dtype(dtype), copy=True)
        return self._checked(self.xp.reshape(flat, x.shape), x, self.dtype(dtype))

    def filled(self, fresh: Array, value: float) -> Array:
        return self.xp.full_like(fresh, value)

    def device_for(self, x: Array) -> Any:
        """Where to make an array that is to be used with this one."""
        return x.device

    def frames(self, signal: Array, extent: int, hop: int, axis: int = 0) -> Array:
        xp, shape, device = self.xp, signal.shape, self.device_for(signal)
        starts = xp.arange(0, shape[axis] - extent + 1, hop, device=device)
        places = starts[:, None] + xp.arange(extent, device=device)
        taken = xp.take(signal, xp.reshape(places, (-1,)), axis=axis)
        return xp.reshape(taken, (*shape[:axis], *places.shape, *shape[axis + 1 :]))

    def permuted(self, x: Array, order: Sequence[int]) -> Array:
        return self.xp.permute_dims(x, tuple(order))

    def joined(self, parts: list[Array], axis: int) -> Array:
        return self.xp.concat(parts, axis=axis)

    def converted(self, x: Array, dtype: str) -> Array:
        return self.xp.astype(x, self.dtype(dtype), copy=False)

    def nearest_type(self, dtype: str, like: Array) -> str:
        # Early editions of the standard cannot be asked, and require every type.
        if dtype not in _NARROWER or not hasattr(self.xp, "__array_namespace_info__"):
            return dtype
        types = self.xp.__array_namespace_info__().dtypes(device=getattr(like, "device", None))
        return dtype if dtype in types else _NARROWER[dtype]

    def dtype_name(self, dtype: Any) -> str:
        # Some put their module's name first.
        return str(dtype).rpartition(".")[2]


_library_of = functools.cache(DLPack)


def _named(namespace: str) -> Library:
    return _library_of(importlib.import_module(namespace))


def adopt(x: Any) -> tuple[Library, Array]:
    if hasattr(x, "__array_namespace__"):
        return _library_of(x.__array_namespace__()), x
    if _device(x) != HOST:
        raise TypeError(
            f"{type(x).__name__} has no __array_namespace__ to allocate a result with; "
            "convert it with torch.from_dlpack or cupy.from_dlpack"
        )
    import fftune._libraries.numpy as for_numpy

    return for_numpy.LIBRARY, for_numpy.LIBRARY.xp.from_dlpack(x)
