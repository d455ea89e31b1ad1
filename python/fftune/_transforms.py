"""The 26 transforms of scipy.fft, which have four signatures between them."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from fftune import _into
from fftune._arguments import Function, Integers, Norm, describe, either, integer, integers, length
from fftune._call import transform
from fftune._libraries import Array


class Fourier1D(Protocol):
    def __call__(
        self,
        x: Array,
        n: int | None = ...,
        axis: int = ...,
        norm: Norm = ...,
        overwrite_x: bool = ...,
        workers: int | None = ...,
        *,
        plan: None = ...,
        dim: int | None = ...,
        out: Array = ...,
    ) -> Array: ...


class FourierND(Protocol):
    def __call__(
        self,
        x: Array,
        s: Integers = ...,
        axes: Integers = ...,
        norm: Norm = ...,
        overwrite_x: bool = ...,
        workers: int | None = ...,
        *,
        plan: None = ...,
        dim: Integers = ...,
        out: Array = ...,
    ) -> Array: ...


class Real1D(Protocol):
    def __call__(
        self,
        x: Array,
        type: int = ...,
        n: int | None = ...,
        axis: int = ...,
        norm: Norm = ...,
        overwrite_x: bool = ...,
        workers: int | None = ...,
        orthogonalize: bool | None = ...,
        *,
        dim: int | None = ...,
        out: Array = ...,
    ) -> Array: ...


class RealND(Protocol):
    def __call__(
        self,
        x: Array,
        type: int = ...,
        s: Integers = ...,
        axes: Integers = ...,
        norm: Norm = ...,
        overwrite_x: bool = ...,
        workers: int | None = ...,
        orthogonalize: bool | None = ...,
        *,
        dim: Integers = ...,
        out: Array = ...,
    ) -> Array: ...


_NO_PLAN = "as in SciPy, `plan` must be None: call what fftune.plan returns instead"
_DOC = """{summary}, {where}.

The arguments are those of `scipy.fft.{name}`, and `dim` is another name for the axes. The result is
`out`, or a new array of the same library on the same device. Unless the input is `out`, it is never
changed, whatever `overwrite_x` says.
"""
_SUMMARIES = {
    ("c2c", False): "The discrete Fourier transform",
    ("c2c", True): "The inverse discrete Fourier transform",
    ("r2c", False): "The half of the spectrum that determines a real array",
    ("c2r", True): "The real array that has this half spectrum",
    ("c2r", False): "The real spectrum of a Hermitian array, given its first half",
    ("r2c", True): "The first half of the Hermitian array that has this real spectrum",
    ("dct", False): "The discrete cosine transform",
    ("dct", True): "The inverse discrete cosine transform",
    ("dst", False): "The discrete sine transform",
    ("dst", True): "The inverse discrete sine transform",
}

Made = TypeVar("Made", bound=Callable[..., Any])


def _named(made: Made, name: str, function: Function) -> Made:
    """With its public name, by which it is also pickled."""
    made.__name__ = made.__qualname__ = name
    made.__module__ = "fftune"
    where = "along one axis" if function.has_one_axis else "over several axes"
    summary = _SUMMARIES[function.family, function.inverse]
    made.__doc__ = _DOC.format(summary=summary, where=where, name=name)
    return made


def _shape_and_axes(s: Integers, axes: Integers) -> tuple[Integers, Integers]:
    return (
        s if s is None else integers(s, "shape"),
        axes if axes is None else integers(axes, "axes"),
    )


def _flag(value: Any) -> bool | None:
    return value if value is None else bool(value)


def _fourier_1d(name: str, kind: str, inverse: bool) -> Fourier1D:
    function = Function(kind, inverse, has_one_axis=True)

    def made(
        x: Array,
        n: int | None = None,
        axis: int = -1,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        dim: int | None = None,
        out: Array = None,
    ) -> Array:
        if plan is not None:
            raise NotImplementedError(_NO_PLAN)
        n = n if n is None else length(n)
        axis = axis if dim is None else either(axis, -1, dim)
        arguments = (function, n, axis if type(axis) is int else integer(axis), norm)
        if out is None:
            return transform(describe, arguments, x, workers)
        return _into.transform(describe, arguments, x, workers, out)

    return _named(made, name, function)


def _fourier_nd(name: str, kind: str, inverse: bool) -> FourierND:
    function = Function(kind, inverse, has_one_axis=False)
    default_axes = (-2, -1) if name.endswith("2") else None

    def made(
        x: Array,
        s: Integers = None,
        axes: Integers = default_axes,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        dim: Integers = None,
        out: Array = None,
    ) -> Array:
        if plan is not None:
            raise NotImplementedError(_NO_PLAN)
        axes = axes if dim is None else either(axes, default_axes, dim)
        s, axes = _shape_and_axes(s, axes)
        arguments = (function, s, axes, norm)
        if out is None:
            return transform(describe, arguments, x, workers)
        return _into.transform(describe, arguments, x, workers, out)

    return _named(made, name, function)


def _real_1d(name: str, family: str, inverse: bool) -> Real1D:
    function = Function(family, inverse, has_one_axis=True)

    def made(
        x: Array,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        dim: int | None = None,
        out: Array = None,
    ) -> Array:
        n = n if n is None else length(n)
        axis = axis if dim is None else either(axis, -1, dim)
        arguments = (function, n, integer(axis), norm, integer(type), _flag(orthogonalize))
        if out is None:
            return transform(describe, arguments, x, workers)
        return _into.transform(describe, arguments, x, workers, out)

    return _named(made, name, function)


def _real_nd(name: str, family: str, inverse: bool) -> RealND:
    function = Function(family, inverse, has_one_axis=False)

    def made(
        x: Array,
        type: int = 2,
        s: Integers = None,
        axes: Integers = None,
        norm: Norm = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        dim: Integers = None,
        out: Array = None,
    ) -> Array:
        axes = axes if dim is None else either(axes, None, dim)
        arguments = (function, *_shape_and_axes(s, axes), norm, integer(type), _flag(orthogonalize))
        if out is None:
            return transform(describe, arguments, x, workers)
        return _into.transform(describe, arguments, x, workers, out)

    return _named(made, name, function)


fft = _fourier_1d("fft", "c2c", inverse=False)
fft2 = _fourier_nd("fft2", "c2c", inverse=False)
fftn = _fourier_nd("fftn", "c2c", inverse=False)
ifft = _fourier_1d("ifft", "c2c", inverse=True)
ifft2 = _fourier_nd("ifft2", "c2c", inverse=True)
ifftn = _fourier_nd("ifftn", "c2c", inverse=True)
rfft = _fourier_1d("rfft", "r2c", inverse=False)
rfft2 = _fourier_nd("rfft2", "r2c", inverse=False)
rfftn = _fourier_nd("rfftn", "r2c", inverse=False)
irfft = _fourier_1d("irfft", "c2r", inverse=True)
irfft2 = _fourier_nd("irfft2", "c2r", inverse=True)
irfftn = _fourier_nd("irfftn", "c2r", inverse=True)
hfft = _fourier_1d("hfft", "c2r", inverse=False)
hfft2 = _fourier_nd("hfft2", "c2r", inverse=False)
hfftn = _fourier_nd("hfftn", "c2r", inverse=False)
ihfft = _fourier_1d("ihfft", "r2c", inverse=True)
ihfft2 = _fourier_nd("ihfft2", "r2c", inverse=True)
ihfftn = _fourier_nd("ihfftn", "r2c", inverse=True)
dct = _real_1d("dct", "dct", inverse=False)
dctn = _real_nd("dctn", "dct", inverse=False)
idct = _real_1d("idct", "dct", inverse=True)
idctn = _real_nd("idctn", "dct", inverse=True)
dst = _real_1d("dst", "dst", inverse=False)
dstn = _real_nd("dstn", "dst", inverse=False)
idst = _real_1d("idst", "dst", inverse=True)
idstn = _real_nd("idstn", "dst", inverse=True)
