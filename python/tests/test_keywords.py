"""`out` and `dim`, `clear_cache`, and copies of plans, in every library."""

import copy
import pickle
import weakref

import fftune
import numpy as np
import pytest
import scipy.fft
from support import assert_close, noise

TRANSFORMS = [name for name in fftune.__all__ if name.rstrip("2n").endswith(("fft", "dct", "dst"))]


@pytest.mark.parametrize("name", TRANSFORMS)
def test_out_and_dim(mutable_place, name):
    x, function = noise((4, 6, 3)), getattr(fftune, name)
    dim = (1, 0) if name[-1] in "2n" else 1
    expected = getattr(scipy.fft, name)(x, **{"axis" if dim == 1 else "axes": dim})
    out = mutable_place.there(np.zeros_like(expected, order="F"))
    assert function(mutable_place.there(x), dim=dim, out=out) is out
    assert_close(mutable_place.back(out), expected)


def test_out_may_be_the_input_or_have_another_precision(mutable_place):
    data = noise((3, 8), "complex128")
    x, narrow = mutable_place.there(data), mutable_place.there(np.zeros((3, 8), "complex64"))
    assert_close(mutable_place.back(fftune.fftn(x, axes=(), out=narrow)), data.astype("complex64"))
    expected = scipy.fft.fft(data)
    assert_close(mutable_place.back(fftune.fft(x, out=narrow)), expected.astype("complex64"))
    fftune.fft(x, out=x)
    assert_close(mutable_place.back(x), expected)


def test_bad_keywords():
    x = noise((2, 8))
    with pytest.raises(ValueError, match=r"shape \(2, 5\)"):
        fftune.rfft(x, out=np.zeros((2, 8), complex))
    with pytest.raises(TypeError, match="cannot be cast"):
        fftune.fft(x, out=x)
    with pytest.raises(TypeError, match="cannot be cast"):
        fftune.dct(x, out=np.zeros((2, 8), int))
    with pytest.raises(ValueError, match="read-only"):
        fftune.dct(x, out=np.broadcast_to(0.0, (2, 8)))
    for function, name in [(fftune.fft, "axis"), (fftune.fft2, "axes"), (fftune.fftshift, "axes")]:
        with pytest.raises(TypeError, match="only one"):
            function(x, dim=1, **{name: 0})


def test_clear_cache(launches):
    x = noise((2, 8))
    plan = fftune.plan(x, axes=1)
    expected = fftune.rfft(x), plan(x)
    calls = [weakref.ref(launches.pop()) for _ in range(2)]
    assert all(it() for it in calls)
    fftune.clear_cache()
    assert not any(it() for it in calls)
    np.testing.assert_array_equal((fftune.rfft(x), plan(x)), expected)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_of_plans(place, duplicate):
    x = place.there(noise((2, 8)))
    plan = fftune.plan(x, axes=1, store="x * gain", operands={"gain": 2.0})
    twin = duplicate(plan)
    assert twin.problem == plan.problem
    np.testing.assert_array_equal(place.back(twin(x)), place.back(plan(x)))
