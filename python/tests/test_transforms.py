"""The functions against SciPy's, in every library."""

import inspect
from fractions import Fraction

import fftune
import numpy as np
import pytest
import scipy.fft
from fftune._libraries import adopt
from support import assert_close, noise

FOURIER = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
REAL = ["dct", "idct", "dst", "idst"]
TRANSFORMS = [name + end for name in FOURIER for end in ("", "2", "n")]
TRANSFORMS += [name + end for name in REAL for end in ("", "n")]


def input_type(name):
    return np.float32 if name.startswith(("rfft", "ihfft", *REAL)) else np.complex64


def check(place, name, x, **options):
    given = place.there(x)
    result = getattr(fftune, name)(given, **options)
    assert type(result) is type(given) and result.device == given.device
    assert_close(place.back(result), getattr(scipy.fft, name)(x, **options))
    np.testing.assert_array_equal(place.back(given), x)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_signature_is_scipys(name):
    def defaults(module):
        parameters = inspect.signature(getattr(module, name)).parameters
        return [(each.name, each.default) for each in parameters.values()]

    assert defaults(fftune) == [*defaults(scipy.fft), ("dim", None), ("out", None)]


@pytest.mark.parametrize("name", TRANSFORMS)
def test_padding_cutting_axes_and_norms(place, name):
    x = noise((6, 5, 8), input_type(name))
    check(place, name, x)
    if name[-1] in "2n":
        check(place, name, x, s=[11, 4], axes=[2, 0], norm="ortho")
    else:
        check(place, name, x, n=9, axis=0, norm="forward")
        check(place, name, x, n=3, axis=1, norm="ortho")


@pytest.mark.parametrize("name", ["dctn", "idctn", "dstn", "idstn"])
@pytest.mark.parametrize("type", [1, 2, 3, 4])
@pytest.mark.parametrize("orthogonalize", [False, True])
def test_cosine_and_sine_types(name, type, orthogonalize):
    x = noise((4, 3, 7))
    options = {"type": type, "s": (6, 5), "axes": (0, 2), "orthogonalize": orthogonalize}
    assert_close(getattr(fftune, name)(x, **options), getattr(scipy.fft, name)(x, **options))


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "hfft", "dct"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float32", "float64", "complex128"])
def test_promotion(place, name, dtype):
    if (name, dtype) == ("rfft", "complex128"):
        with pytest.raises(TypeError, match="real sequence"):
            fftune.rfft(place.there(noise((8,), dtype)))
    else:
        check(place, name, abs(noise((3, 8)) * 5).astype(dtype) + np.zeros((), dtype))


@pytest.mark.parametrize("name", ["fft", "rfft", "dct"])
def test_half_precision_is_widened(mutable_place, name):
    check(mutable_place, name, noise((3, 8), np.float16))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_object_arrays(name):
    x = np.array([[1, 2.5, Fraction(1, 3)], [True, 2**70, -4]], object)
    assert_close(getattr(fftune, name)(x), getattr(scipy.fft, name)(x))


def test_complex_objects_are_conjugated():
    x = noise((5,), complex)
    assert_close(fftune.hfft(x.astype(object)), scipy.fft.hfft(x))


def test_uint16_holds_integers_unless_a_plan_is_told_otherwise():
    x = np.arange(8, dtype=np.uint16)
    assert fftune.rfft(x)[0] == fftune.plan(x)(x)[0] == fftune.plan(x, precision="f32")(x)[0] == 28
    assert fftune.plan(x, "rconv", filters=x[1:6])(x).sum() == pytest.approx(8 * 28)


def unaligned(x):
    """Aligned for its real parts, which satisfies NumPy."""
    copy = np.empty(2 * x.size + 1, x.real.dtype)[1:].view(x.dtype)[: x.size].reshape(x.shape)
    copy[...] = x
    return copy


VIEWS = {
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[1::2, :, ::3],
    "reversed": lambda x: x[::-1, :, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[:1, :, :1], x.shape),
    "windows": lambda x: np.lib.stride_tricks.sliding_window_view(x[0], 4, axis=1),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "field": lambda x: np.rec.fromarrays([x, np.zeros(x.shape, "u1")])["f0"],
    "unaligned": unaligned,
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["fftn", "rfftn", "irfftn", "hfftn", "dctn"])
def test_numpy_views(view, name):
    x = VIEWS[view](noise((6, 5, 8), input_type(name)))
    for axes in [(0,), (2, 1), None]:
        assert_close(getattr(fftune, name)(x, axes=axes), getattr(scipy.fft, name)(x, axes=axes))


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn", "dctn"])
@pytest.mark.parametrize("shape", [(8, 7, 13), (16, 16, 16), (6, 8, 7, 13), (40, 101, 36)])
def test_the_order_in_memory_changes_no_bit(name, shape):
    x, function = noise(shape, input_type(name)), getattr(fftune, name)
    for permuted in (np.asfortranarray(x), x.swapaxes(0, 1).copy().swapaxes(0, 1)):
        np.testing.assert_array_equal(function(permuted), function(x))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(5, 3, 37, 6), (4, 9, 16, 1), (3, 7, 2, 2)])
def test_a_batch_between_the_axes(shape, dtype):
    x = noise(shape, dtype)
    assert_close(fftune.fftn(x, axes=(1, 3, 0)), scipy.fft.fftn(x, axes=(1, 3, 0)))


def test_strided_view(place):
    x = noise((6, 5, 8), np.complex64)
    result = fftune.fftn(place.there(x)[1::2, :, ::3], axes=(0, 2))
    assert_close(place.back(result), scipy.fft.fftn(x[1::2, :, ::3], axes=(0, 2)))


def test_many_dimensions():
    x = noise((2,) * 11, complex).T
    assert_close(fftune.fft2(x, axes=(3, 9)), scipy.fft.fft2(x, axes=(3, 9)))
    with pytest.raises(NotImplementedError, match="8 dimensions"):
        fftune.fftn(x)


def test_empty_arrays(mutable_place):
    check(mutable_place, "fft", np.zeros((0, 4), np.complex64))
    check(mutable_place, "rfft", np.zeros((3, 0)), n=4)


def test_lists_and_no_axes():
    assert_close(fftune.fft([1, 2, 3]), scipy.fft.fft([1, 2, 3]))
    x = noise((3, 4))
    assert fftune.fftn(x, axes=()) is x
    assert_close(fftune.fft(x, np.array(6)), scipy.fft.fft(x, 6))
    assert_close(fftune.irfftn(x[:, :1]), scipy.fft.irfftn(x[:, :1]))
    assert_close(fftune.fftn(x, np.array([5, -1])), scipy.fft.fftn(x, np.array([5, -1])))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fft", {"n": 0}),
        ("fft", {"n": 2.5}),
        ("fft", {"axis": 2}),
        ("fft", {"norm": "none"}),
        ("fft", {"workers": 0}),
        ("fft", {"workers": -10000}),
        ("fft", {"plan": 1}),
        ("irfft", {"axis": 1}),
        ("fftn", {"axes": (0, -2)}),
        ("fftn", {"axes": (2,)}),
        ("fftn", {"axes": "ab"}),
        ("fftn", {"s": (2, 2, 2)}),
        ("fftn", {"s": (2, 2), "axes": (0,)}),
        ("fftn", {"s": (0, 2)}),
        ("rfftn", {"axes": ()}),
        ("dct", {"type": 5}),
    ],
)
def test_errors_are_scipys(name, options):
    x = noise((3, 1))
    with pytest.raises(Exception) as theirs:  # noqa: B017
        getattr(scipy.fft, name)(x, **options)
    with pytest.raises(theirs.type):
        getattr(fftune, name)(x, **options)


def outcome(function, x, options):
    try:
        return function(x, **options)
    except (TypeError, ValueError, IndexError) as error:
        return type(error)


# Most of these are equal, and so one key of a dictionary.
ONES = [True, 1, 1.0, np.int8(1), np.array(1), np.array([1]), [1]]
LISTS_OF_ONE = [(True,), (1,), (1.0,), (np.array(1),), np.array([1]), range(1, 2), 1, 1.0]


@pytest.mark.parametrize(
    ("name", "option", "values"),
    [
        *[(name, option, ONES) for name in ("fft", "irfft", "dst") for option in ("n", "axis")],
        *[(name, option, LISTS_OF_ONE) for name in ("rfftn", "dctn") for option in ("s", "axes")],
        ("fft", "n", [7, 7.0, 0.5]),
        ("dst", "type", ONES),
        ("dctn", "orthogonalize", [True, 1, np.array(True), None, 0]),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_an_answer_is_scipys_whatever_is_cached(name, option, values, order):
    x = noise((3, 9 + order))
    for value in values[::order]:
        ours, theirs = (
            outcome(getattr(it, name), x, {option: value}) for it in (fftune, scipy.fft)
        )
        if isinstance(theirs, type):
            assert ours is theirs
        else:
            assert_close(ours, theirs)


def test_back_end_leaves_to_scipy_what_it_lacks():
    x = noise((8,), np.longdouble)
    with pytest.raises(NotImplementedError, match="float128"):
        fftune.fft(x)
    expected = scipy.fft.fft(x), scipy.fft.fht(x.astype(float), 1.0, 0.0)
    with scipy.fft.set_backend(fftune), scipy.fft.set_workers(2):
        assert_close(scipy.fft.fft(x), expected[0])
        assert_close(scipy.fft.fht(x.astype(float), 1.0, 0.0), expected[1])


def test_shifts(place):
    x = noise((4, 5))
    for name in ("fftshift", "ifftshift"):
        for axes in (None, 1, [0, -1]):
            result = getattr(fftune, name)(place.there(x), axes)
            np.testing.assert_array_equal(place.back(result), getattr(scipy.fft, name)(x, axes))


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(name):
    for n in (1, 2, 7, 8):
        np.testing.assert_array_equal(
            getattr(fftune, name)(n, 0.3), getattr(scipy.fft, name)(n, 0.3)
        )


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize(("dtype", "n"), [("float32", 20000000), ("float16", 140001)])
def test_frequencies_are_rounded_once(name, dtype, n):
    torch = pytest.importorskip("torch")
    torch.set_default_dtype(getattr(torch, dtype))
    try:
        result = getattr(fftune, name)(n, 0.3, xp=torch)
    finally:
        torch.set_default_dtype(torch.float32)
    expected = torch.from_numpy(getattr(scipy.fft, name)(n, 0.3)).to(getattr(torch, dtype))
    assert result.dtype == expected.dtype and torch.equal(result, expected)


def test_frequencies_in_every_library(place):
    like = place.there(np.ones(1))
    xp = adopt(like)[0].xp
    result = fftune.fftfreq(
        5, 0.1, xp=xp, **({} if xp.__name__ == "cupy" else {"device": like.device})
    )
    assert type(result) is type(like) and result.device == like.device
    np.testing.assert_array_equal(place.back(result), [0, 2, 4, -4, -2])


@pytest.mark.parametrize("name", ["next_fast_len", "prev_fast_len"])
@pytest.mark.parametrize("real", [False, True])
def test_fast_lengths(name, real):
    for target in [*range(300), 93059, 10**9 + 7]:
        assert getattr(fftune, name)(target, real) == getattr(scipy.fft, name)(target, real)
