"""What `correlate` adds to a convolution: its methods, exact integers, and its result types."""

import itertools

import fftune
import numpy as np
import pytest
import scipy.signal
from support import assert_close, noise

MODES = ["full", "same", "valid"]
METHODS = ["auto", "fft", "direct"]
INTEGERS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


def in_python(a, b, mode="full"):
    """With Python's integers, which cannot overflow."""
    total = 0
    for tap, value in np.ndenumerate(b):
        impulse = np.zeros(b.shape, a.dtype)
        impulse[tap] = 1
        total += scipy.signal.correlate(a, impulse, mode, "direct").astype(object) * int(value)
    return total.tolist()


@pytest.mark.parametrize("method", METHODS)
def test_large_integers_are_exact(place, method):
    a, b = np.array([2000000001, 3, 5]), np.array([1000000007, 1, 1])
    result = place.back(fftune.correlate(place.there(a), place.there(b), method=method))
    assert (result.dtype, result.tolist()) == (np.int64, in_python(a, b))


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("place", ["numpy", "torch", "torch_gpu", "cupy_gpu"], indirect=True)
def test_integers_are_exact_or_overflow(place, seed):
    random = np.random.default_rng(seed)
    dtype, mode = np.dtype(random.choice(INTEGERS[1:])), random.choice(MODES)
    bits = random.integers(8 * dtype.itemsize)
    a, b = (
        random.integers(-(2**each) * (dtype.kind == "i"), 2**each, shape, dtype)
        for each, shape in [(int(bits), (5, 9)), (int(8 * dtype.itemsize - 1 - bits), (2, 3))]
    )
    expected, limits = np.array(in_python(a, b, mode), object), np.iinfo(dtype)
    arguments = place.there(a), place.there(b), mode, METHODS[seed % 3]
    if limits.min <= expected.min() and expected.max() <= limits.max:
        result = place.back(fftune.correlate(*arguments))
        assert (result.dtype, result.tolist()) == (dtype, expected.tolist())
    else:
        with pytest.raises(OverflowError, match=f"does not fit {dtype}"):
            fftune.correlate(*arguments)


@pytest.mark.parametrize("dtype", INTEGERS[1:])
def test_integers_reach_the_ends_of_their_type(dtype):
    limits = np.iinfo(dtype)
    ends = np.array([limits.min, 0, limits.max - 1, 1], dtype)
    assert fftune.correlate(ends, np.ones(2, dtype)).tolist() == in_python(ends, np.ones(2, dtype))
    with pytest.raises(OverflowError):
        fftune.correlate(ends, np.array([1, 2], dtype))


def test_huge_terms_may_cancel():
    a, b = np.array([2**62 + 1, 2**62]), np.array([2**62 - 1, -(2**62)])
    assert fftune.correlate(a, b, "valid").tolist() == [-1]


def test_long_arrays_of_large_integers():
    a = np.full(50000, 2**23 - 1)
    rising = np.arange(1, a.size + 1) * a[0] ** 2
    np.testing.assert_array_equal(fftune.correlate(a, a), np.r_[rising, rising[-2::-1]])


def test_pythons_own_numbers_stay_exact():
    assert fftune.correlate([2**70, 1], [1, 3]).tolist() == [3 * 2**70, 2**70 + 3, 1]


@pytest.mark.parametrize("function", [fftune.correlate, fftune.fftconvolve])
def test_scalars_do_not_wrap_around(function):
    assert function(2**31 + 1, 2**31) == 2**62 + 2**31
    with pytest.raises(OverflowError):
        function(2**32, 2**32)


@pytest.mark.parametrize("way", ["vmap", "compile"])
def test_traced_integers_are_exact_or_an_error(way):
    torch = pytest.importorskip("torch")
    if way == "vmap":
        function = torch.vmap(fftune.correlate)
    else:
        function = torch.compile(
            fftune.correlate, fullgraph=True, dynamic=True, backend="aot_eager"
        )
    a, b = np.array([[2000000001, -3, 5]]), np.array([[1000000007, 1, 1]])
    assert function(torch.tensor(a), torch.tensor(b)).tolist() == in_python(a, b)
    with pytest.raises(RuntimeError, match="does not fit int64"):
        function(torch.tensor(a), torch.tensor(8 * b))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "shapes", [((9,), (4,)), ((3,), (8,)), ((6,), (5,)), ((5, 6), (4, 2)), ((2, 1, 3), (2, 4, 5))]
)
def test_direct_sums(place, mode, shapes):
    a, b = noise(shapes[0], complex), noise(shapes[1], complex, seed=1)
    result = fftune.correlate(place.there(a), place.there(b), mode, "direct")
    assert_close(place.back(result), scipy.signal.correlate(a, b, mode, "fft"))


def test_the_valid_part_needs_one_array_to_cover_the_other():
    with pytest.raises(ValueError, match="at least as large"):
        fftune.correlate(noise((5, 1)), noise((4, 3)), "valid")


def test_direct_sums_broadcast():
    a, b = noise((3, 1, 9)), noise((1, 2, 4), seed=1)
    assert_close(*(fftune.correlate(a, b, "full", way, axes=2) for way in ("direct", "fft")))


@pytest.mark.parametrize("spoiler", [np.nan, np.inf])
def test_direct_sums_keep_a_nan_in_its_place(place, spoiler):
    signal, kernel = np.arange(1.0, 9), np.array([1.0, 2, 3])
    signal[4] = spoiler
    for a, b in [(signal, kernel), (kernel, signal)]:
        result = fftune.correlate(place.there(a), place.there(b), method="direct")
        np.testing.assert_array_equal(place.back(result), np.correlate(a, b, "full"))


def test_on_the_host_so_does_the_default_method():
    a, b = [1, 2, np.nan, 4, 5, 6], [1.0, 2]
    np.testing.assert_array_equal(fftune.correlate(a, b), scipy.signal.correlate(a, b))
    assert np.isnan(fftune.correlate(a, b, method="fft")).all()


def test_direct_sums_have_gradients():
    torch = pytest.importorskip("torch")
    inputs = [torch.tensor(noise(it, complex), requires_grad=True) for it in [(3, 4), (3, 2)]]
    assert torch.autograd.gradcheck(lambda *it: fftune.correlate(*it, "valid", "direct"), inputs)


@pytest.mark.parametrize("place", ["numpy", "torch", "torch_gpu", "cupy_gpu"], indirect=True)
def test_result_types_are_scipys(place):
    types = [*INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]
    for first, second in itertools.product(types, repeat=2):
        a, b = np.array([1, 0, 3, 2], first), np.array([2, 1], second)
        result = place.back(fftune.correlate(place.there(a), place.there(b)))
        expected = scipy.signal.correlate(a, b)
        assert result.dtype == expected.dtype
        np.testing.assert_allclose(result.astype(complex), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("first", "second", "common"),
    [
        ("complex32", "complex32", "complex64"),
        ("float32", "complex32", "complex64"),
        ("complex32", "int64", "complex128"),
        ("bfloat16", "uint8", "bfloat16"),
        ("bfloat16", "float16", "float32"),
    ],
)
def test_types_that_scipy_lacks(method, first, second, common):
    torch = pytest.importorskip("torch")

    def tensor(values, dtype):
        return torch.tensor(values).to(getattr(torch, dtype))

    result = fftune.correlate(tensor([1, 0, 3], first), tensor([2, 1], second), method=method)
    torch.testing.assert_close(result, tensor([1, 2, 3, 6], common))
