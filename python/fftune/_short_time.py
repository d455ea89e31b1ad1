"""Short-time Fourier transforms, with the arguments and the layout of PyTorch's.

Frames are never copied: a plan reads them where they overlap in the signal, and adds them up there.
"""

import math
from typing import Any, Literal

from fftune import _call, _into, _numbers
from fftune._arguments import integer
from fftune._libraries import Array, Library, adopt, own
from fftune._operation import Operation, whole_extents
from fftune._sharding import check_whole

PadMode = Literal["reflect", "constant", "replicate", "circular"]

# From so many samples on, two more plans for the ends cost less than a padded copy of the signal.
_FEWEST_SAMPLES_NOT_COPIED = 1 << 22
# As in PyTorch, the squares of the windows over a sample must add up to this much.
_LEAST_ENVELOPE = 1e-11


def _lengths(n_fft: int, hop_length: int | None, win_length: int | None) -> tuple[int, int, int]:
    n_fft = integer(n_fft)
    hop = n_fft // 4 if hop_length is None else integer(hop_length)
    width = n_fft if win_length is None else integer(win_length)
    if n_fft < 1 or hop < 1:
        raise ValueError(f"n_fft and hop_length must be above zero, not {n_fft} and {hop}")
    if not 0 < width <= n_fft:
        raise ValueError(f"win_length must be from 1 to n_fft = {n_fft}, not {width}")
    return n_fft, hop, width


def _zeros_like(library: Library, x: Array, count: int) -> Array:
    return library.full(x, (*x.shape[:-1], count), x.dtype, 0)


def _checked_window(library: Library, window: Any, width: int) -> Array:
    window = window if window is None else own(library, window, "window")
    if window is not None and tuple(window.shape) != (width,):
        raise ValueError(
            f"the window must have win_length = {width} points, not the shape {tuple(window.shape)}"
        )
    return window


def centred(library: Library, window: Array, n_fft: int) -> Array:
    """The window in the middle of a frame."""
    missing = n_fft - window.shape[0]
    if not missing:
        return window
    zeros = _zeros_like(library, window, missing)
    return library.joined([zeros[: missing // 2], window, zeros[missing // 2 :]], 0)


def _whole_window(
    library: Library, like: Array, window: Array, width: int, n_fft: int, dtype: str
) -> Array:
    """Without a window, that is so many ones."""
    if window is None:
        window = library.full(like, (width,), library.dtype(_numbers.real_type(dtype)), 1)
    check_whole(library, window, (0,), "whole in a window")
    return centred(library, library.own_copy(window), n_fft)


def _value_type(library: Library, x: Array, window: Array) -> str:
    """That of the windowed frames."""
    if window is None:
        return _numbers.widened(library.promoted(x))
    dtype = _numbers.common_type(library.dtype_name(x.dtype), library.dtype_name(window.dtype))
    return _numbers.widened(library.nearest_type(_numbers.promoted(dtype), x))


def _margins(library: Library, x: Array, count: int, mode: PadMode) -> tuple[Array, Array]:
    """The points that are made up before and after the signal."""
    axis, length = x.ndim - 1, x.shape[-1]
    if mode not in ("reflect", "constant", "replicate", "circular"):
        raise ValueError(
            f"pad_mode must be 'reflect', 'constant', 'replicate' or 'circular', not {mode!r}"
        )
    fewest = {"constant": 0, "replicate": 1, "circular": count, "reflect": count + 1}[mode]
    if length < fewest:
        raise ValueError(
            f"to {mode} {count} samples at each end takes {fewest}, and the signal has {length}"
        )
    if mode == "constant":
        return (_zeros_like(library, x, count),) * 2
    if mode == "circular":
        return x[..., length - count :], x[..., :count]
    if mode == "replicate":
        shape = (*x.shape[:-1], count)
        return library.broadcast(x[..., :1], shape), library.broadcast(x[..., length - 1 :], shape)
    first, last = x[..., 1 : count + 1], x[..., length - count - 1 : length - 1]
    return library.flipped(first, (axis,)), library.flipped(last, (axis,))


def _padded_pieces(
    library: Library, x: Array, n_fft: int, hop: int, margin: int, mode: PadMode
) -> list[Array]:
    """Signals whose frames, one after the other, are those of the padded signal."""
    if not margin:
        return [x]
    axis, length = x.ndim - 1, x.shape[-1]
    check_whole(library, x, (axis,), "padded")
    before, after = _margins(library, x, margin, mode)
    # Where the first frame that lies within the signal starts in it, and the first after those.
    first = -margin % hop
    last = first + ((length - first - n_fft) // hop + 1) * hop
    is_copied = library.is_traced(x) or math.prod(x.shape) < _FEWEST_SAMPLES_NOT_COPIED
    if is_copied or last <= first or last + n_fft > length + margin:
        return [library.joined([before, x, after], axis)]
    head = library.joined([before, x[..., : first - hop + n_fft]], axis)
    return [head, x[..., first:], library.joined([x[..., last:], after], axis)]


def of_frames(
    library: Library,
    x: Array,
    window: Array,
    n_fft: int,
    hop: int,
    normalized: bool,
    onesided: bool | None,
    power: float | None = None,
) -> Operation:
    """Gives (..., frames, bins). Any window is as long as a frame."""
    dtype = _value_type(library, x, window)
    if onesided and _numbers.is_complex(dtype):
        raise ValueError("a complex signal or window has no one-sided spectrum")
    is_halved = not _numbers.is_complex(dtype) if onesided is None else onesided
    kind, axis = "r2c" if is_halved else "c2c", x.ndim
    return Operation(
        kind,
        (axis,),
        (n_fft,),
        *whole_extents(kind, (n_fft,)),
        library.read_as(x, _numbers.real_type(dtype)),
        _numbers.in_precision(dtype, power is None),
        normalization=0.5 if normalized else 0.0,
        load=None if window is None else "x * w",
        store=None if power is None else f"abs(x) ** {float(power)}",
        names=() if window is None else ("w",),
        input_hop=hop,
    )


def stft(
    input: Array,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Array = None,
    center: bool = True,
    pad_mode: PadMode = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
    *,
    power: float | None = None,
) -> Array:
    """The spectra of windowed frames along the last axis, as `torch.stft`: (..., bins, frames).

    The result is complex, unless `return_complex` is False. With `power` it is the magnitudes to
    that power, which the transform stores in their place.
    """
    library, x = adopt(input)
    n_fft, hop, width = _lengths(n_fft, hop_length, win_length)
    window = _checked_window(library, window, width)
    if x.ndim == 0:
        raise ValueError("the signal must have at least 1 dimension")
    if center and align_to_window is not None:
        raise ValueError("align_to_window is only for center=False")
    if power is not None and not (math.isfinite(power) and return_complex is None):
        raise ValueError(f"power must be finite and come without return_complex, not be {power}")
    if window is not None or width < n_fft:
        window = _whole_window(library, x, window, width, n_fft, _value_type(library, x, window))
    margin = n_fft // 2 if center else (n_fft - width) // 2 if align_to_window else 0
    if x.shape[-1] + 2 * margin < n_fft:
        raise ValueError(f"a signal of {x.shape[-1]} samples is too short for n_fft = {n_fft}")
    operation, axis = of_frames(library, x, window, n_fft, hop, normalized, onesided, power), x.ndim
    operands = () if window is None else (window,)
    pieces = _padded_pieces(
        library, library.aligned(x), n_fft, hop, margin, pad_mode if center else "constant"
    )
    spectra = _into.joined(
        library, [_into.Part(operation, it, operands) for it in pieces], axis - 1
    )
    spectra = library.permuted(spectra, [*range(axis - 1), axis, axis - 1])
    if return_complex is None or return_complex:
        return spectra
    parts = [library.xp.real(spectra)[..., None], library.xp.imag(spectra)[..., None]]
    return library.joined(parts, axis + 1)


def _envelope(library: Library, window: Array, frames: int, hop: int, dtype: str) -> Array:
    """The squares of the windows over each sample, added up. The plan is there for its overlap-add,
    so its transform of one point a frame is ignored."""
    n_fft = window.shape[0]
    types = (
        library.read_as(window, dtype),
        _numbers.in_precision(dtype, _numbers.is_complex(library.dtype_name(window.dtype))),
    )
    operation = Operation("c2r", (1,), (n_fft,), (1,), (n_fft,), *types, inverse=True)
    operation = operation._replace(store="w * w", names=("w",), output_hop=hop)
    return _call.apply(library, operation, library.broadcast(window[:1], (frames, 1)), (window,))


def istft(
    input: Array,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Array = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Array:
    """The signal whose `stft` is nearest to these spectra, as `torch.istft`.

    The result can be a view of a slightly larger array.
    """
    library, spectra = adopt(input)
    n_fft, hop, width = _lengths(n_fft, hop_length, win_length)
    window = _checked_window(library, window, width)
    if not _numbers.is_complex(library.dtype_name(spectra.dtype)):
        raise TypeError(f"istft takes complex spectra, not {spectra.dtype}")
    if spectra.ndim < 2 or spectra.shape[-1] == 0:
        raise ValueError(
            f"the spectra must be (..., bins, frames) with a frame, not {tuple(spectra.shape)}"
        )
    (bins, frames), axis = spectra.shape[-2:], spectra.ndim - 1
    is_halved = bins != n_fft if onesided is None else onesided
    if bins != (n_fft // 2 + 1 if is_halved else n_fft):
        sort = "one-sided" if is_halved else "two-sided"
        raise ValueError(f"{sort} spectra of n_fft = {n_fft} do not have {bins} bins")
    has_complex_window = window is not None and _numbers.is_complex(
        library.dtype_name(window.dtype)
    )
    if is_halved if return_complex else has_complex_window:
        raise ValueError("a complex signal needs return_complex=True and two-sided spectra")
    if hop > width:
        raise ValueError(f"hop_length = {hop} leaves gaps between windows of {width} points")
    start, samples = n_fft // 2 if center else 0, (frames - 1) * hop + n_fft
    end = samples - start if length is None else start + integer(length)
    stop = end if length is None else min(end, samples)
    if end <= start:
        raise ValueError(f"the signal would have {end - start} samples")

    dtype = _numbers.in_precision(_value_type(library, spectra, window), return_complex)
    window = _whole_window(library, spectra, window, width, n_fft, dtype)
    envelope = _envelope(library, window, frames, hop, dtype)
    is_covered = library.xp.abs(envelope[start:stop]) >= _LEAST_ENVELOPE
    message = "the windows add up to zero over some sample, which cannot be restored"
    finish_check = library.start_check(is_covered, ValueError, message)
    kind = "c2c" if return_complex else "c2r"
    operation = Operation(
        kind,
        (axis,),
        (n_fft,),
        *whole_extents(kind, (n_fft,)),
        library.read_as(spectra, dtype),
        dtype,
        inverse=True,
        normalization=0.5 if normalized else 1.0,
        # Samples that are cut off may have no envelope, and must not spoil the gradients.
        store="x * (w / where(envelope, envelope, 1))",
        names=("w", "envelope"),
        output_hop=hop,
    )
    check_whole(library, spectra, (axis,), "added up")
    rows = library.permuted(spectra, [*range(axis - 1), axis, axis - 1])
    signal = _call.apply(library, operation, rows, (window, library.frames(envelope, n_fft, hop)))
    signal = finish_check(signal[..., start:stop])
    if end <= samples:
        return signal
    return library.joined([signal, _zeros_like(library, signal, end - samples)], axis - 1)
