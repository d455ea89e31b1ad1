"""fftune's transforms in NumPy, unnormalised, over the last axes of an array."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def cosine_matrix(kind: str, length: int) -> Array:
    """The weight of each input (a row) in each output (a column), as SciPy defines them."""
    is_sine, number = kind.startswith("dst"), int(kind[-1])
    first = 1 if is_sine else 0
    shifts = {1: (first, first), 2: (0.5, first), 3: (first, 0.5), 4: (0.5, 0.5)}[number]
    period = length + (0 if number > 1 else 1 if is_sine else -1)
    inputs, outputs = (np.arange(length) + shift for shift in shifts)
    # An input on an axis of the symmetry has no mirror image.
    weights = np.where(inputs % period == 0, 1, 2)
    angles = np.pi * (np.outer(inputs, outputs) % (2 * period)) / period
    return weights[:, None] * (np.sin(angles) if is_sine else np.cos(angles))


def evaluate(expression: str | None, x: Array, operands: dict[str, Any]) -> Array:
    """An expression is Python, with NumPy's functions."""
    names = "conj real imag abs sqrt exp log sin cos where".split()
    functions = {name: getattr(np, name) for name in names}
    functions |= {"min": np.minimum, "max": np.maximum, "abs2": lambda value: np.abs(value) ** 2}
    return np.asarray(eval(expression or "x", {"__builtins__": functions}, {**operands, "x": x}))


def transform(
    kind: str, values: Array, shape: list[int], inverse: bool, spectrum: Callable[[Array], Array]
) -> Array:
    """`shape` is that of one real side. Only convolutions pass their spectra through `spectrum`."""
    axes = range(-len(shape), 0)
    if kind in ("conv", "rconv"):
        forth, back = ("c2c", "c2c") if kind == "conv" else ("r2c", "c2r")
        product = spectrum(transform(forth, values, shape, False, spectrum))
        return transform(back, product, shape, True, spectrum)
    if kind == "r2c":
        return np.fft.rfftn(values.real, axes=axes)
    if kind == "c2r":
        return np.fft.irfftn(values, shape, axes, norm="forward")
    if kind == "c2c" and inverse:
        return np.fft.ifftn(values, axes=axes, norm="forward")
    if kind == "c2c":
        return np.fft.fftn(values, axes=axes)
    for axis in axes:
        lines = np.moveaxis(values, axis, -1)
        values = np.moveaxis(lines @ cosine_matrix(kind, shape[axis]), -1, axis)
    return values


def any_filter(kind: str, shape: list[int]) -> Array:
    """The spectrum of noise, in the shape that a convolution wants."""
    noise = np.random.default_rng(1).standard_normal(shape)
    return np.fft.rfftn(noise) if kind == "rconv" else np.fft.fftn(noise)
