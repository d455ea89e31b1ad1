"""Draws problems with expressions, and works out their results with NumPy and SciPy."""

import re

import numpy as np
import scipy.fft
from support import noise

FUNCTIONS = {name: getattr(np, name) for name in "conj real imag abs sqrt exp log sin cos".split()}
FUNCTIONS.update(abs2=lambda z: abs(z) ** 2, min=np.minimum, max=np.maximum, where=np.where)
# Each is smooth or continuous, so that rounding cannot grow much. `r` is real, and `z` may not be.
REAL_FORMS = [
    "abs({z})",
    "abs2({z})",
    "real({z})",
    "imag({z})",
    "({r} - {r})",
    "{r} * {r}",
    "min({r}, {r})",
    "max({r}, 0.25)",
    "sqrt(1 + abs2({z}))",
    "log(2 + abs({z}))",
    "sin({r})",
    "cos({r})",
    "(1.5 + sin({r})) ** cos({r})",
    "where({mask}, {r}, {r})",
    "({mask} == 1) * {r}",
]
ANY_FORMS = [
    "({z} + {z})",
    "{z} * {z}",
    "{z} / (1 + abs({z}))",
    "({z}) ** 2",
    "conj({z})",
    "(-{z})",
    "{z} * exp(1j * {r})",
    "({z} - 0.5j)",
    "where({mask}, {z}, {z})",
]
KINDS = ["c2c", "r2c", "c2r", "conv", "rconv", "dct2", "dst3", "dct4"]
LENGTHS = [2, 3, 4, 6, 8, 9, 16, 17, 20, 30, 37, 64]


def evaluated(text, x, operands):
    return eval(text, {**FUNCTIONS, **operands, "x": x})


def unfused(recipe):
    return re.sub(r"(MAP\S*?fuse=)(next|previous)", r"\1off", recipe)


def _wide(value):
    return value + np.zeros(1)[0]


class RandomProblem:
    def __init__(self, seed, is_double=None):
        self.random = random = np.random.default_rng(seed)
        self.is_double = bool(random.integers(2)) if is_double is None else is_double
        kind, rank = str(random.choice(KINDS)), int(random.integers(1, 5))
        axes = tuple(random.permutation(rank)[: random.integers(1, 3)].tolist())
        lengths = tuple(random.choice(LENGTHS, len(axes)).tolist())
        self.operands = {}
        self.options = {"kind": kind, "axes": axes, "s": lengths, "operands": self.operands}
        self.options["scale"] = scale = float(np.prod(lengths)) ** (-1 if "conv" in kind else -0.5)

        whole = list(random.integers(1, 5, rank))
        for axis, n in zip(axes, lengths, strict=True):
            whole[axis] = n // 2 + 1 if kind == "c2r" and axis == axes[-1] else n
        shape = [self._part_of(n) if axis in axes else n for axis, n in enumerate(whole)]
        takes_real = kind not in ("c2c", "c2r", "conv")
        self.x = self._array(shape, takes_real or self._chance(0.2))
        values = self._apply("load", _wide(self.x), takes_real)

        if kind == "c2r":
            values = scipy.fft.irfftn(values, lengths, axes, norm="forward")
        elif kind[0] == "d":
            values = getattr(scipy.fft, f"{kind[:3]}n")(values, int(kind[3]), lengths, axes)
        else:
            values = (scipy.fft.rfftn if takes_real else scipy.fft.fftn)(values, lengths, axes)
        if "conv" in kind:
            self.options["spectrum"] = f"x * ({self._expression('x / 64', values, False)})"
            values = self._evaluated("spectrum", values)
            inverse = scipy.fft.irfftn if takes_real else scipy.fft.ifftn
            values = inverse(values, lengths, axes, norm="forward")

        self.options["oextent"] = kept = tuple(self._part_of(values.shape[axis]) for axis in axes)
        for axis, n in zip(axes, kept, strict=True):
            values = values.take(range(n), axis)
        values = self._apply("store", values * scale, self._chance(0.3))
        self.options["sum"] = summed = [
            a for a in range(rank) if a not in axes and self._chance(0.4)
        ]
        self.expected, self.size = values.sum(tuple(summed)), np.linalg.norm(abs(values) + 1)

    def _chance(self, share):
        return self.random.random() < share

    def _part_of(self, n):
        return int(self.random.integers(1, n + 1)) if self._chance(0.3) else n

    def _array(self, shape, is_real):
        dtype = ["complex64", "float32", "complex128", "float64"][2 * self.is_double + is_real]
        order = self.random.permutation(len(shape)) if self._chance(0.3) else np.arange(len(shape))
        seed = self.random.integers(1000)
        return noise([shape[axis] for axis in order], dtype, seed).transpose(np.argsort(order))

    def _operand(self, sort, shape):
        shape = [n if self._chance(0.6) else 1 for n in shape[self.random.integers(len(shape)) :]]
        value = self._array(shape, sort != "z" or self._chance(0.3))
        if sort == "mask":
            value = value > 0
        elif self._chance(0.2):
            value = value.flat[0].item()
        elif sort == "r" and self._chance(0.2):
            value = (2 * value).astype("int8")
        name = f"{sort}{len(self.operands)}"
        self.operands[name] = value
        return name

    def _expression(self, value, x, is_real, depth=2):
        if not depth or self._chance(0.15):
            if len(self.operands) < 8 and self._chance(0.5):
                return self._operand("r" if is_real else "z", x.shape)
            return f"real({value})" if is_real and np.iscomplexobj(x) else f"({value})"

        def part(match):
            if match[1] == "mask":
                return self._operand("mask", x.shape) if len(self.operands) < 14 else "1"
            return self._expression(value, x, match[1] == "r", depth - 1)

        forms = REAL_FORMS if is_real or self._chance(0.3) else ANY_FORMS
        return re.sub(r"{(\w+)}", part, str(self.random.choice(forms)))

    def _evaluated(self, place, x):
        operands = {name: _wide(value) for name, value in self.operands.items()}
        return evaluated(self.options[place], x, operands) + np.zeros(x.shape)

    def _apply(self, place, x, is_real):
        if self._chance(0.2):
            return x
        self.options[place] = self._expression("x", x, is_real)
        return self._evaluated(place, x)

    def moved(self, there):
        """The input and the options, with arrays of another library."""
        operands = {k: there(it) if np.ndim(it) else it for k, it in self.operands.items()}
        return there(self.x), {**self.options, "operands": operands}

    def check(self, got):
        assert (got.shape, got.dtype.kind) == (self.expected.shape, self.expected.dtype.kind)
        assert got.real.dtype == self.x.real.dtype
        bound = 500 * np.finfo(got.dtype).eps * self.size
        assert np.linalg.norm(got - self.expected) <= bound, self.options
