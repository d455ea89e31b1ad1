"""Reads the arguments of scipy.fft's functions, and refuses what SciPy refuses."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from fftune import _numbers
from fftune._libraries import Array, Library
from fftune._operation import (
    COSINE_AND_SINE,
    PARTNERS,
    Operation,
    Shape,
    extents_within,
    reads_complex,
    whole_extents,
    writes_complex,
)

Integers = int | Sequence[int] | None
Norm = Literal["backward", "ortho", "forward"] | None


def integer(value: Any) -> int:
    """A plain `int`, as a cache's key needs: `True` and `1.0` would pass for 1 there."""
    # PyTorch's symbols stay, since `index` would fix their values. torch.compile calls them `int`.
    if type(value) is int or type(value).__name__ == "SymInt":
        return value  # type: ignore[no-any-return]
    return int(operator.index(value))


def length(n: Any) -> int:
    """As in SciPy, a length below 1 is a `ValueError` even if it is no integer."""
    if n < 1:
        raise ValueError(f"invalid number of data points ({n}) specified")
    return integer(n)


def integers(value: Any, name: str) -> Shape:
    """One integer or several, in any container, as a tuple of plain ones."""
    if type(value) is tuple:
        for each in value:
            if type(each) is not int:
                break
        else:
            return value
    value = value.tolist() if hasattr(value, "tolist") else value
    try:
        return tuple([integer(it) for it in (value if hasattr(value, "__iter__") else (value,))])
    except TypeError:
        raise ValueError(f"{name} must be a scalar or iterable of integers") from None


def either(axes: Any, default: Any, dim: Any) -> Any:
    """The axes of a call that has `dim`, which is PyTorch's name for them."""
    if axes is not default and (default is None or integers(axes, "axes") != integers(default, "")):
        raise TypeError("dim is another name for the axes: give only one of them")
    return dim


def checked_axes(axes: Any, rank: int) -> Shape:
    named = integers(axes, "axes")
    if any(not -rank <= axis < rank for axis in named):
        raise ValueError(f"axes exceeds dimensionality of input: {named} of {rank} dimension(s)")
    positive = tuple(axis % rank for axis in named)
    if len(set(positive)) < len(positive):
        raise ValueError(f"all axes must be unique, and {named} are not")
    return positive


def axes_and_lengths(kind: str, shape: Sequence[int], s: Any, axes: Any) -> tuple[Shape, Shape]:
    rank = len(shape)
    given = None if s is None else integers(s, "shape")
    if axes is not None:
        axes = checked_axes(axes, rank)
    elif given is not None and len(given) > rank:
        raise ValueError("shape requires more axes than are present")
    else:
        axes = tuple(range(0 if given is None else rank - len(given), rank))
    if given is None:
        lengths = tuple(shape[axis] for axis in axes)
        if kind == "c2r" and axes:
            # As in SciPy, one bin gives one point here, though `irfft` refuses it.
            lengths = (*lengths[:-1], 1 if lengths[-1] == 1 else 2 * (lengths[-1] - 1))
    elif len(given) != len(axes):
        raise ValueError("when given, axes and shape arguments have to be of the same length")
    else:
        lengths = tuple(shape[axis] if n == -1 else n for axis, n in zip(axes, given, strict=True))
    if any(n < 1 for n in lengths):
        raise ValueError(f"invalid number of data points ({list(lengths)}) specified")
    return axes, lengths


def _axis_and_length(
    kind: str, shape: Sequence[int], n: int | None, axis: int
) -> tuple[Shape, Shape]:
    if not -len(shape) <= axis < len(shape):
        raise IndexError(f"axis {axis} is out of range for an array of {len(shape)} dimension(s)")
    if n is None:
        n = 2 * (shape[axis] - 1) if kind == "c2r" else shape[axis]
    return (axis % len(shape),), (length(n),)


def normalization(norm: Norm, inverse: bool) -> float:
    if norm == "ortho":
        return 0.5
    if norm not in (None, "backward", "forward"):
        raise ValueError(f'Invalid norm value {norm!r}, should be "backward", "ortho" or "forward"')
    return 1.0 if inverse != (norm == "forward") else 0.0


def result_type(kind: str, dtype: str) -> str:
    """That of the transform of values of a promoted type."""
    if kind in COSINE_AND_SINE:
        return _numbers.widened(dtype)
    if _numbers.is_complex(dtype) and not reads_complex(kind):
        raise TypeError("x must be a real sequence")
    return _numbers.in_precision(dtype, writes_complex(kind))


class Function(NamedTuple):
    """One of scipy.fft's transforms."""

    # c2c, r2c, c2r, dct or dst.
    family: str
    inverse: bool
    has_one_axis: bool


def describe(
    library: Library,
    x: Array,
    operands: Sequence[Array],
    function: Function,
    lengths: Any,
    axes: Any,
    norm: Norm,
    type: int | None = None,
    orthogonalize: bool | None = None,
) -> Operation:
    kind, inverse = function.family, function.inverse
    if kind in ("dct", "dst"):
        if type not in (1, 2, 3, 4):
            raise ValueError(f"invalid {kind.upper()} type {type!r}: it must be 1, 2, 3 or 4")
        kind = f"{kind}{type}"
        kind = PARTNERS.get(kind, kind) if inverse else kind
        orthogonalize = norm == "ortho" if orthogonalize is None else orthogonalize
    shape, output_type = x.shape, result_type(kind, library.promoted(x))
    read = _axis_and_length if function.has_one_axis else axes_and_lengths
    axes, lengths = read(kind, shape, lengths, axes)
    if not axes and kind in ("r2c", "c2r"):
        raise ValueError("at least 1 axis must be transformed")
    whole_input, whole_output = whole_extents(kind, lengths)
    return Operation(
        kind,
        axes,
        lengths,
        extents_within(shape, axes, whole_input),
        whole_output,
        library.read_as(x, _numbers.in_precision(output_type, reads_complex(kind))),
        output_type,
        inverse=inverse and kind not in COSINE_AND_SINE,
        normalization=normalization(norm, inverse),
        orthogonalize=bool(orthogonalize),
    )
