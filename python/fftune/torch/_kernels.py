"""Kernels for the three operators that all of PyTorch's transforms and gradients come down to.

They run below autograd, torch.func and the tracers, so their tensors always have memory.
"""

import warnings
from typing import Any

import torch

from fftune import _into, _numbers
from fftune._call import Call
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._libraries.torch_operator import Kernel
from fftune._operation import Operation, Shape, replaced, whole_extents
from fftune.torch import _calls, _strides

_FULL_TYPES = {"float32": "complex64", "float64": "complex128"}
# For each type of device, the real types that PyTorch transforms there, with their complex ones.
TYPES = {"cpu": _FULL_TYPES, "cuda": {**_FULL_TYPES, "float16": "complex32"}}
# For each of PyTorch's modes, the power of the length that divides the result.
_NORMALIZATIONS = {0: 0.0, 1: 0.5, 2: 1.0}

_has_warned = False


def _types(x: Array, kind: str) -> tuple[str, str]:
    given = LIBRARY.dtype_name(x.dtype)
    for real, complex_type in TYPES[x.device.type].items():
        if given == (real if kind == "r2c" else complex_type):
            return given, real if kind == "c2r" else complex_type
    raise TypeError(f"{kind} does not take {given}")


def _describe(x: Array, kind: str, axes: Shape, mode: int, last: int) -> tuple[Operation, Shape]:
    """`last` is the operator's last argument: `forward`, `onesided` or `last_dim_size`."""
    shape, types = tuple(x.shape), _types(x, kind)
    if not axes or len(set(axes) & set(range(x.ndim))) < len(axes) or 0 in shape:
        raise ValueError(f"there is no transform along {axes} of shape {shape}")
    if mode not in _NORMALIZATIONS:
        raise ValueError(f"normalization {mode} is unknown")
    extents = tuple(shape[axis] for axis in axes)
    lengths = (*extents[:-1], last) if kind == "c2r" else extents
    our_kind = "c2c" if kind == "r2c" and not last else kind
    read, written = whole_extents(our_kind, lengths)
    if read != extents or min(lengths) < 1:
        raise ValueError(f"{extents[-1]} bins are not the spectrum of {last} points")
    if _numbers.TYPES[types[0]].storage != "full" and any(n & (n - 1) for n in lengths):
        raise ValueError("PyTorch takes half precision only for powers of two")
    operation = Operation(
        our_kind,
        axes,
        lengths,
        read,
        written,
        *types,
        inverse=kind == "c2r" or (kind == "c2c" and not last),
        normalization=_NORMALIZATIONS[mode],
    )
    result = replaced(shape, axes, written)
    return operation, _strides.promised(x.device.type, kind, shape, x.stride(), axes, result)


def _handed_back(reason: str, old: Kernel, x: Array, dim: list[int], *rest: Any, **out: Any) -> Any:
    """The old kernel raises PyTorch's own error for a bad call, and then nothing is said."""
    global _has_warned
    result = old(x, dim, *rest, **out)
    if dim and x.numel() and not _has_warned:
        _has_warned = True
        message = (
            f"fftune left a transform to PyTorch's own kernel, and says so only once: {reason}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return result


def functional(kind: str, old: Kernel) -> Kernel:
    def kernel(x: Array, dim: list[int], mode: int, last: int) -> Array:
        call, address = _calls.find(_describe, (kind, tuple(dim), mode, last), x)
        if isinstance(call, str):
            return _handed_back(call, old, x, dim, mode, last)
        return call.run(x, address, None)

    return kernel


def _can_be_written(call: Call, x: Array, out: Array) -> bool:
    """Whether a plan can fill it, once it is resized if it is empty."""
    if out.dtype != LIBRARY.dtype(call.result.dtype) or out.device != x.device:
        return False
    if not out.numel():
        out.resize_(call.result.shape)
        # On a GPU it gets the result's strides, unless that is mirrored from a half.
        if out.is_cuda and (x.is_complex() or call.operation.kind == "r2c"):
            out.as_strided_(call.result.shape, call.result.strides)
    return bool(out.shape == call.result.shape)


def with_out(kind: str, old: Kernel) -> Kernel:
    def kernel(x: Array, dim: list[int], mode: int, last: int, *, out: Array) -> Array:
        call, address = _calls.find(_describe, (kind, tuple(dim), mode, last), x)
        if isinstance(call, str):
            return _handed_back(call, old, x, dim, mode, last, out=out)
        if _can_be_written(call, x, out):
            try:
                return _into.apply(LIBRARY, call.operation, x, (), out)
            except _calls.REFUSALS:
                # No plan has such strides. If they overlap, the copy raises PyTorch's error.
                pass
        # PyTorch's kernels end so too, which gives the same casts, warnings and errors.
        return torch.mul(call.run(x, address, None), 1, out=out)

    return kernel
