"""fftconvolve and correlate against SciPy's."""

import fftune
import numpy as np
import pytest
import scipy.signal
from fftune import _overlap_save
from support import assert_close, noise

MODES = ["full", "same", "valid"]
CASES = [
    ((50,), (7,), None),
    ((6,), (31,), None),
    ((9, 12), (4, 5), None),
    ((9, 12), (1, 4), None),
    ((1, 12), (5, 4), None),
    ((3, 1), (1, 4), None),
    ((2, 3, 16), (1, 3, 16), -1),
    ((2, 3, 16), (2, 1, 4), [2]),
    ((2, 10, 1), (1, 3, 4), 1),
    ((7, 3, 8), (2, 3, 4), (2, 0)),
]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("first", "second", "axes"), CASES)
@pytest.mark.parametrize("types", [("float32", "float32"), ("float64", "complex128")])
def test_modes_and_broadcasting(mode, first, second, axes, types):
    a, b = noise(first, types[0]), noise(second, types[1], seed=1)
    assert_close(fftune.fftconvolve(a, b, mode, axes), scipy.signal.fftconvolve(a, b, mode, axes))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_in_every_library(place, mode, dtype):
    a, b = noise((9, 20), dtype), noise((4, 5), dtype, seed=1)
    for name in ("fftconvolve", "correlate"):
        result = getattr(fftune, name)(place.there(a), place.there(b), mode)
        assert_close(place.back(result), getattr(scipy.signal, name)(a, b, mode))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("first", "second", "dtype"),
    [
        ((40000,), (129,), "float32"),
        ((2,), (32768,), "complex128"),
        ((2, 33001), (1, 700), "float64"),
        ((1, 50001), (2, 30), "complex64"),
        ((33000, 2), (100, 2), "float32"),
    ],
)
def test_long_signals_in_blocks(place, mode, first, second, dtype, monkeypatch):
    monkeypatch.setattr(_overlap_save, "_FEWEST_POINTS_ON_A_GPU", 0)
    a, b, axis = noise(first, dtype), noise(second, dtype, seed=1), int(np.argmax(first))
    result = fftune.oaconvolve(place.there(a), place.there(b), mode, axis)
    assert_close(place.back(result), scipy.signal.fftconvolve(a, b, mode, axis))


def test_blocks_have_gradients():
    torch = pytest.importorskip("torch")
    a, b = (torch.from_numpy(noise((n,), seed=n)).requires_grad_() for n in (40000, 50))
    assert torch.autograd.gradcheck(fftune.fftconvolve, (a, b), fast_mode=True)


@pytest.mark.parametrize("types", [("i8", "i8"), ("u1", "f4"), ("?", "f2"), ("i2", "c8")])
@pytest.mark.parametrize("kernel", [[3], [3, 1]])
def test_result_types_are_scipys(types, kernel):
    a, b = np.array([1, 0, 5], types[0]), np.array(kernel, types[1])
    assert_close(fftune.fftconvolve(a, b), scipy.signal.fftconvolve(a, b), 1e-6)


def test_a_kernel_of_one_integer_is_exact():
    assert fftune.fftconvolve([2**61 + 1, 1], [3]).tolist() == [3 * 2**61 + 3, 3]


def test_scalars_and_empty_arrays():
    assert fftune.fftconvolve(2.0, 3.0) == 6.0
    assert fftune.fftconvolve([], [1.0]).shape == (0,)


@pytest.mark.parametrize(
    ("second", "options", "cause"),
    [
        ((4,), {}, "same dimensionality"),
        ((4, 3), {"mode": "valid"}, "at least as large"),
        ((4, 3), {"mode": "all"}, "mode"),
        ((4, 3), {"axes": 1}, "incompatible shapes"),
        ((3, 4), {"axes": []}, "cannot be empty"),
    ],
)
def test_errors(second, options, cause):
    with pytest.raises(ValueError, match=cause):
        fftune.fftconvolve(noise((3, 4)), noise(second), **options)
