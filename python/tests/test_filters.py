"""Which item of a plan's convolution takes which filter."""

import itertools
import re

import fftune
import numpy as np
import pytest
import scipy.fft
from support import assert_close, noise


def convolved(x, filters):
    return scipy.fft.ifft(scipy.fft.fft(x) * filters, norm="forward")


def test_each_image_takes_its_own_mask(place):
    z, masks = noise((4, 6, 16, 16), np.complex64), noise((4, 1, 16, 16), np.complex64, seed=1)
    expected = scipy.fft.ifft2(scipy.fft.fft2(z) * masks, norm="forward")
    z, masks = place.there(z), place.there(masks)
    assert_close(place.back(fftune.plan(z, "conv", axes=(2, 3), filters=masks)(z)), expected)
    for count in (None, 4):
        plan = fftune.plan(z, "conv", axes=(2, 3), filters=count)
        assert_close(place.back(plan(z, masks)), expected)


@pytest.mark.parametrize("axis", range(4))
def test_leading_dimensions_broadcast_as_in_numpy(axis):
    lines = noise((2, 3, 2, 5), complex)
    x = np.moveaxis(lines, -1, axis)
    for leading in [*itertools.product((1, 2), (1, 3), (1, 2)), (), (2,), (3, 1), (1, 2, 1, 1)]:
        filters = noise((*leading, 5), complex, seed=1)
        expected = np.moveaxis(convolved(lines, filters).reshape(lines.shape), -1, axis)
        for out in (None, np.empty_like(x)):
            assert_close(fftune.plan(x, "conv", axes=axis, filters=filters, out=out)(x), expected)


def test_a_plan_sees_changes_to_filters_that_broadcast():
    x, filters = noise((2, 3, 4), complex), np.ones((2, 1, 4))
    plan = fftune.plan(x, "conv", axes=2, filters=filters)
    plan(x)
    filters[1] = 5
    assert_close(plan(x), convolved(x, filters))


def test_with_a_count_the_items_of_several_loops_take_them_in_turn():
    x, filters = noise((2, 3, 8), complex), noise((4, 8), complex, seed=1)
    expected = convolved(x, filters[[[0, 1, 2], [3, 0, 1]]])
    assert_close(fftune.plan(x, "conv", axes=2, filters=4)(x, filters), expected)


def test_no_items_take_no_filters():
    x = np.ones((0, 8), complex)
    assert_close(fftune.plan(x, "conv", axes=1, filters=x)(x), x)


def naming(*shapes):
    return "".join(f"(?=.*{re.escape(str(shape))})" for shape in shapes)


@pytest.mark.parametrize(
    ("data", "filters"),
    [
        ((4, 6, 8), (4, 8)),
        ((4, 6, 8), (24, 8)),
        ((4, 6, 8), (6, 4, 8)),
        ((4, 6, 8), (2, 4, 6, 8)),
        ((6, 8), (2, 3, 8)),
        ((6, 8), (6, 1, 8)),
        ((6, 8), (0, 8)),
        ((1, 8), (3, 8)),
        ((8,), (3, 8)),
    ],
)
def test_filters_that_do_not_broadcast_are_refused(data, filters):
    x, spectra = np.ones(data, complex), np.ones(filters, complex)
    with pytest.raises(ValueError, match=naming(data, filters)):
        fftune.plan(x, "conv", axes=-1, filters=spectra)
    with pytest.raises(ValueError, match=naming(data, filters)):
        fftune.plan(x, "conv", axes=-1)(x, spectra)


@pytest.mark.parametrize("planned", [6, np.ones((6, 4, 8))], ids=["count", "array"])
@pytest.mark.parametrize("given", [(5, 4, 8), (12, 4, 8), (4, 8), (6, 8, 4), (6, 32)])
def test_other_filters_than_were_planned_are_refused(planned, given):
    x = np.ones((12, 4, 8), complex)
    plan = fftune.plan(x, "conv", axes=(1, 2), filters=planned)
    for out in (None, x):
        with pytest.raises(ValueError, match=naming(given) + r".*(\(6, 4, 8\)|end in \(4, 8\))"):
            plan(x, np.ones(given), out=out)
