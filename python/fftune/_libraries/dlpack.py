"""The arrays of any other library, such as JAX's, through DLPack and the array API standard.

A result is a new array of that library, which is filled before anything else can see it.
"""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

from fftune._layout import HOST, Device, Layout, element_strides, misalignment, packed_strides
from fftune._libraries.base import Array, Library
from fftune._operation import Shape

# DLPack's numbers for memory: the host's, CUDA's, pinned, ROCm's, and managed.
_BACKENDS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 13: "cuda"}
# What it calls each back end's default stream.
_DEFAULT_STREAMS = {"cpu": None, "cuda": 1, "hip": 0}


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
    must_wait = True

    def __init__(self, namespace: Any) -> None:
        self.xp = namespace
        if hasattr(namespace, "bfloat16"):
            self.bfloat16 = "bfloat16"

    def inspect(self, x: Array) -> tuple[Any, int]:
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
        return signature  # type: ignore[no-any-return]

    def address(self, x: Array) -> int:
        return self.inspect(x)[1]

    def _packed(self, x: Array, dtype: Any) -> Array:
        """JAX, for one, gives single precision for double unless that is enabled."""
        if x.dtype != dtype:
            raise TypeError(f"this needs {dtype}, and {self.xp.__name__} gave {x.dtype} for it")
        if 0 not in x.shape and not self.inspect(x)[0].is_packed():
            raise NotImplementedError(f"{self.xp.__name__} does not make packed arrays")
        return x

    def empty(self, like: Array, shape: Shape, dtype: Any) -> Array:
        return self._packed(self.xp.empty(shape, dtype=dtype, device=like.device), dtype)

    def copy(self, x: Array, dtype: str, conjugate: bool) -> Array:
        # The standard has no word for the order in memory, but a new flat array has only one.
        flat = self.xp.astype(self.xp.reshape(x, (-1,)), self.dtype(dtype), copy=True)
        flat = self.xp.conj(flat) if conjugate else flat
        return self._packed(self.xp.reshape(flat, x.shape), self.dtype(dtype))

    def is_writable(self, x: Array) -> bool:
        # JAX's, for one, are promised never to change.
        return False

    def zeroed(self, fresh: Array) -> Array:
        return self.xp.zeros_like(fresh)

    def conjugated(self, fresh: Array) -> Array:
        return self.xp.conj(fresh)

    def permuted(self, x: Array, order: Sequence[int]) -> Array:
        return self.xp.permute_dims(x, tuple(order))

    def converted(self, x: Array, dtype: str) -> Array:
        return self.xp.astype(x, self.dtype(dtype), copy=False)

    def dtype_name(self, dtype: Any) -> str:
        # Some put their module's name first.
        return str(dtype).rpartition(".")[2]


_library_of = functools.cache(DLPack)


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
