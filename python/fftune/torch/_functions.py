"""`torch.fft`'s functions, `stft` and `istft`, each with all its work in one plan.

PyTorch composes them of copies, pads and products around the operators of `_kernels.py`, and its
gradients likewise. Only plain calls are served here. For any other a function gives None, and
PyTorch composes it, or raises its own error.
"""

from collections.abc import Callable, Hashable
from typing import Any

import torch

from fftune import _arguments, _short_time
from fftune._arguments import Function, Norm
from fftune._call import Operands
from fftune._layout import packed_strides
from fftune._libraries import torch_operator
from fftune._libraries.base import Array
from fftune._libraries.torch import LIBRARY
from fftune._libraries.torch_operator import is_constant
from fftune._operation import Operation, Shape, replaced, whole_extents
from fftune.torch import _calls, _strides

Serve = Callable[..., Array | None]

_REAL_TYPES = {
    **dict.fromkeys((torch.float32, torch.complex64), torch.float32),
    **dict.fromkeys((torch.float64, torch.complex128), torch.float64),
}
# With more, the strides of PyTorch's result also depend on those of dimensions of one point.
_MOST_AXES = 3


def _run(
    describe: _calls.Describe, arguments: tuple[Hashable, ...], x: Array, named: Operands = ()
) -> Array | None:
    call, address = _calls.find(describe, arguments, x, named)
    if isinstance(call, str):
        return None
    if is_constant(x) and all(map(is_constant, named)):
        return call.run(x, address, None, named)
    return torch_operator.apply(call.operation, x, named, lambda: call.run(x, address, None, named))


def _require(holds: Any) -> None:
    if not holds:
        raise ValueError("PyTorch composes this call")


def _strides_when_resized(x: Array, read: Shape, resized: Shape) -> Shape:
    """Those of what PyTorch would transform, after its casts, cuts and pads."""
    strides: Shape = x.stride()
    steps = [stride for n, stride in zip(read, strides, strict=True) if n > 1]
    # Then a copy keeps their order.
    _require(0 not in steps and len(set(steps)) == len(steps))
    if read == resized:
        return strides
    # A pad is packed, unless the tensor seems to have its channels last.
    if x.ndim in (4, 5) and resized[1] > 1:
        _require(read[1] > 1 and read[-1] > 1 and strides[1] > strides[-1])
    return packed_strides(resized)


def _describe_fourier(
    x: Array, function: Function, s: Any, dim: Any, norm: Norm
) -> tuple[Operation, Shape]:
    _require(x.dtype in _REAL_TYPES and x.numel())
    operation = _arguments.describe(LIBRARY, x, (), function, s, dim, norm)
    kind, axes, shape = operation.kind, operation.axes, tuple(x.shape)
    # PyTorch takes a Hermitian transform of several axes as two.
    is_hermitian = kind != "c2c" and operation.inverse == (kind == "r2c")
    _require(0 < len(axes) <= (1 if is_hermitian else _MOST_AXES))
    if kind == "c2r" and not function.has_one_axis:
        # Here SciPy's lengths are not PyTorch's.
        _require(shape[axes[-1]] > 1 if s is None else s[-1] != -1)
    resized = replaced(shape, axes, whole_extents(kind, operation.lengths)[0])
    strides = _strides_when_resized(x, replaced(shape, axes, operation.input_extents), resized)
    result = operation.output_shape(shape)
    return operation, _strides.promised(x.device.type, kind, resized, strides, axes, result)


def _fourier_1d(kind: str, inverse: bool) -> Serve:
    function = Function(kind, inverse, has_one_axis=True)

    def serve(x: Array, n: int | None = None, dim: int = -1, norm: Norm = None) -> Array | None:
        return _run(_describe_fourier, (function, n, dim, norm), x)

    return serve


def _fourier_nd(kind: str, inverse: bool, default_dim: Shape | None) -> Serve:
    function = Function(kind, inverse, has_one_axis=False)

    def serve(x: Array, s: Any = None, dim: Any = default_dim, norm: Norm = None) -> Array | None:
        s, dim = s if s is None else tuple(s), dim if dim is None else tuple(dim)
        return _run(_describe_fourier, (function, s, dim, norm), x)

    return serve


def _shift(sign: int) -> Serve:
    def serve(x: Array, dim: list[int] | None = None) -> Array | None:
        axes = tuple(range(x.ndim) if dim is None else dim)
        # In these cases a pass can be saved, and the result has PyTorch's strides.
        gains = len(axes) > 1 if x.is_contiguous() else len(axes) == 1 and x.is_cuda
        is_ours = gains and -x.ndim <= min(axes) and max(axes) < x.ndim
        return LIBRARY.shifted(x, axes, sign) if is_ours else None

    return serve


def _is_plain_window(window: Array, x: Array) -> bool:
    """Without one, PyTorch warns."""
    return (
        window is not None
        and LIBRARY.is_concrete(window)
        and window.dtype == _REAL_TYPES.get(x.dtype)
        and window.device == x.device
    )


def _describe_stft(
    x: Array, window: Array, n_fft: int, hop: int, normalized: bool, onesided: bool | None
) -> tuple[Operation, Shape]:
    _require(x.ndim in (1, 2) and x.numel() and hop > 0 and x.shape[-1] >= n_fft)
    # PyTorch's result has the signals in the order of their strides.
    _require(x.ndim == 1 or len(x) == 1 or x.stride(0) >= x.shape[1] * x.stride(1))
    # And it shares a gradient out among samples that have one address.
    _require(x.stride(-1))
    operation = _short_time.of_frames(LIBRARY, x, window, n_fft, hop, normalized, onesided)
    return operation, packed_strides(operation.output_shape(x.shape))


def _stft(
    x: Array,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Array = None,
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Array | None:
    width = n_fft if win_length is None else win_length
    is_complex = x.is_complex() if return_complex is None else return_complex
    if not (is_complex and align_to_window is None and _is_plain_window(window, x)):
        return None
    if window.shape != (width,) or not 0 < width <= n_fft:
        return None
    hop = n_fft // 4 if hop_length is None else hop_length
    window = _short_time.centred(LIBRARY, window, n_fft)
    spectra = _run(_describe_stft, (n_fft, hop, normalized, onesided), x, (window,))
    return None if spectra is None else spectra.transpose_(-2, -1)


def _istft(
    x: Array,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Array = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Array | None:
    if not (_is_plain_window(window, x) and x.ndim in (2, 3) and x.numel() and n_fft > 1):
        return None
    hop = n_fft // 4 if hop_length is None else hop_length
    samples = (x.shape[-1] - 1) * hop + n_fft - (n_fft // 2 if center else 0)
    if length is not None and length > samples:
        # PyTorch warns that it pads.
        return None
    rest = (window, center, normalized, onesided, length, return_complex)
    try:
        signal = _short_time.istft(x, n_fft, hop, win_length, *rest)
    except _calls.REFUSALS:
        return None
    return signal.clone(memory_format=torch.contiguous_format)


_FOURIER = {
    "fft": ("c2c", False),
    "ifft": ("c2c", True),
    "rfft": ("r2c", False),
    "irfft": ("c2r", True),
    "hfft": ("c2r", False),
    "ihfft": ("r2c", True),
}
# By the names of their operators.
FUNCTIONS: dict[str, Serve] = {
    **{f"fft_{name}": _fourier_1d(*it) for name, it in _FOURIER.items()},
    **{f"fft_{name}2": _fourier_nd(*it, (-2, -1)) for name, it in _FOURIER.items()},
    **{f"fft_{name}n": _fourier_nd(*it, None) for name, it in _FOURIER.items()},
    "fft_fftshift": _shift(1),
    "fft_ifftshift": _shift(-1),
    "stft": _stft,
    "istft": _istft,
}
