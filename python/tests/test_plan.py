"""fftune.plan, its options and tuning."""

import subprocess
import sys

import fftune
import numpy as np
import pytest
import scipy.fft
from fftune import _call, _planners
from support import assert_close, noise


def test_shifts_extents_and_scale(place):
    x = noise((3, 6, 5), np.complex64)
    options = {"s": (8, 10), "oextent": (4, 7), "ishift": True, "oshift": True, "scale": 0.5}
    plan = fftune.plan(place.there(x), axes=(1, 2), inverse=True, **options)
    padded = scipy.fft.ifftshift(np.pad(x, [(0, 0), (1, 1), (3, 2)]), (1, 2))
    whole = scipy.fft.fftshift(scipy.fft.ifft2(padded, norm="forward"), (1, 2))
    assert_close(place.back(plan(place.there(x))), whole[:, 2:6, 2:9] / 2)


def test_input_extent():
    x = noise((3, 8))
    assert_close(fftune.plan(x, axes=1, iextent=5)(x), scipy.fft.rfft(x[:, :5], 8))


@pytest.mark.parametrize(
    ("shape", "options", "read"),
    [
        ((2, 16, 16), {"s": (8, 8)}, np.s_[:, 4:12, 4:12]),
        ((2, 9, 8), {"s": (4, 5)}, np.s_[:, 2:6, 2:7]),
        ((2, 9, 8), {"s": (12, 7), "iextent": (5, 2)}, np.s_[:, 2:7, 3:5]),
    ],
)
@pytest.mark.parametrize(("kind", "dtype"), [("c2c", "c8"), ("c2c", "f4"), ("dct2", "c8")])
def test_a_centred_input_is_cut_around_its_centre(place, shape, options, read, kind, dtype):
    x, s = noise(shape, dtype), options["s"]
    margins = [(n // 2 - m // 2, m) for n, m in zip(s, x[read].shape[1:], strict=True)]
    padding = [(before, n - before - m) for n, (before, m) in zip(s, margins, strict=True)]
    points = scipy.fft.ifftshift(np.pad(x[read], [(0, 0), *padding]), (1, 2))
    expected = (scipy.fft.fftn if kind == "c2c" else scipy.fft.dctn)(points, axes=(1, 2))
    plan = fftune.plan(place.there(x), kind, axes=(1, 2), ishift=True, **options)
    assert_close(place.back(plan(place.there(x))), expected)


def test_the_halved_axis_of_a_centred_spectrum_is_cut_at_its_end():
    x = noise((9, 8), complex)
    expected = scipy.fft.irfft2(scipy.fft.ifftshift(x[2:6, :4], 0), norm="forward")
    assert_close(fftune.plan(x, "c2r", s=(4, 6), ishift=True)(x), expected)


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((0, 8), {}, np.zeros((0, 5), complex)),
        ((0, 8), {"kind": "dct2"}, np.zeros((0, 8))),
        ((3, 0), {"s": 4}, np.zeros((3, 3), complex)),
    ],
)
def test_empty_arrays(mutable_place, shape, options, expected):
    x, out = mutable_place.there(np.ones(shape)), mutable_place.there(expected + 1)
    plan = fftune.plan(x, axes=1, **options)
    assert_close(mutable_place.back(plan(x)), expected)
    assert_close(mutable_place.back(fftune.plan(x, axes=1, out=out, **options)(x)), expected)
    assert plan.work_bytes == 0 and "empty" in repr(plan)


@pytest.mark.parametrize("dtype", ["complex64", "float32"])
def test_items_take_filters_in_turn(place, dtype):
    x, filters = noise((5, 8), np.float32), noise((2, 9), dtype, seed=1)
    spectra = scipy.fft.rfft(x, 16) * filters[[0, 1, 0, 1, 0]].conj()
    expected = scipy.fft.irfft(spectra, norm="forward")[:, :8]
    x, filters = place.there(x), place.there(filters)
    options = {"axes": -1, "s": 16, "oextent": 8, "correlate": True}
    assert_close(place.back(fftune.plan(x, "rconv", filters=filters, **options)(x)), expected)
    assert_close(place.back(fftune.plan(x, "rconv", filters=2, **options)(x, filters)), expected)


def test_half_storage_as_pairs(mutable_place):
    pairs = noise((3, 16, 2), np.float16)
    x = mutable_place.there(pairs)
    expected = scipy.fft.fft(pairs.astype(np.float32).view(np.complex64)[..., 0])
    assert_close(mutable_place.back(fftune.plan(x, "c2c", axes=1)(x)), expected)


def test_half_storage_in_numpy():
    x = noise((3, 16), np.float32)
    bits = (x.view(np.uint32) >> 16).astype(np.uint16)
    expected = scipy.fft.rfft((bits.astype(np.uint32) << 16).view(np.float32))
    pairs = fftune.plan(bits, axes=1, istorage="bf16", ostorage="f16")(bits)
    assert (pairs.shape, pairs.dtype) == ((3, 9, 2), np.float16)
    assert_close(pairs.astype(np.float32).view(np.complex64)[..., 0], expected, 1e-3)


def test_out_apart_in_place_strided_and_overlapping(mutable_place):
    there, back = mutable_place.there, mutable_place.back
    x = noise((4, 12), np.complex64)
    expected, plan = scipy.fft.fft(x), fftune.plan(there(x), axes=1)
    wide = there(np.zeros((4, 24), np.complex64))
    out = wide[:, ::2]
    assert plan(there(x), out=out) is out
    assert_close(back(wide)[:, ::2], expected)
    assert not back(wide)[:, 1::2].any()

    data = there(x)
    in_place = fftune.plan(data, axes=1, out=data)
    assert ":in" in in_place.problem and in_place(data) is data
    assert_close(back(data), expected)

    taller = there(np.concatenate([x, x[:1]]))
    assert_close(back(plan(taller[:4], out=taller[1:])), expected)


def test_a_padded_input_can_be_its_own_output():
    x = noise((3, 8))
    expected = scipy.fft.dct(x[:, :5], n=8)
    assert_close(fftune.plan(x, "dct2", axes=1, iextent=5)(x, out=x), expected)


def test_a_given_recipe():
    x = noise((4, 96), np.complex64)
    chosen = fftune.plan(x, axes=1)
    given = fftune.plan(x, axes=1, recipe=chosen.recipe)
    assert (chosen.source, given.source, given.recipe) == ("model", "given", chosen.recipe)
    assert given.problem == "c2c:f32:96:batch=4:out"
    np.testing.assert_array_equal(given(x), chosen(x))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "fft"}, "kind must be"),
        ({"recipe": "nonsense"}, "recipe"),
        ({"oextent": (4, 9)}, "oextent"),
        ({"inverse": True}, "inverse is for c2c"),
        ({"ostorage": "f16"}, "not of f64"),
        ({"filters": 2}, "filters are for"),
        ({"correlate": True}, "correlate"),
        ({"kind": "rconv", "filters": np.ones((4, 8))}, r"must end in \(4, 5\)"),
        ({"out": np.ones((4, 5))}, "out must be complex128"),
        ({"out": np.broadcast_to(1j, (4, 5))}, "read-only"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        fftune.plan(noise((4, 8)), **options)


def test_bad_calls():
    x = noise((4, 8))
    with pytest.raises(ValueError, match=r"float64 of shape \(4, 8\)"):
        fftune.plan(x)(x[1:])
    with pytest.raises(TypeError, match="say out="):
        fftune.plan(x)(x, x)
    with pytest.raises(TypeError, match="needs its filters"):
        fftune.plan(x, "rconv")(x)


def test_the_cache_keeps_what_is_used_within_its_caps(monkeypatch):
    def lengths():
        return sorted(call.points for call in _call.calls.entries.values())

    monkeypatch.setattr(_planners, "MOST_PLANS", 6)
    for n in range(2, 12):
        fftune.fft(np.ones(n))
        fftune.fft(np.ones(1))
    assert lengths() == [1, 7, 8, 9, 10, 11]
    monkeypatch.setattr(_planners, "MOST_POINTS", 10)
    fftune.fft(np.ones(12))
    assert lengths() == [1, 10, 11, 12]


@pytest.mark.parametrize("place", ["numpy", "torch_gpu"], indirect=True)
def test_tuning_is_used_at_once_and_later(place, capsys):
    x = noise((8, 60), np.complex64)
    plan, other = (fftune.plan(place.there(x), axes=1) for _ in range(2))
    tuning = plan.tune("rapid", budget=10)
    assert tuning.status == "tuned" and tuning.candidates > 0 and tuning.time_us > 0
    assert f"{plan.problem}: tuned" in capsys.readouterr().err
    assert plan.source == other.source == "measured"
    assert_close(place.back(plan(place.there(x))), scipy.fft.fft(x))
    assert plan.tune("rapid", progress=False).status == "kept"


def test_tuning_into_a_file_serves_another_process(tmp_path, monkeypatch):
    plan = fftune.plan(np.ones(40))
    plan.tune("rapid", db=tmp_path / "my.db", progress=False)
    assert plan.source == "measured"
    monkeypatch.setenv("FFTUNE_DB", str(tmp_path / "my.db"))
    script = "import fftune, numpy; print(fftune.plan(numpy.ones(40)).source)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "measured\n"


def test_an_interrupt_stops_tuning(monkeypatch):
    def interrupt(self, time_us):
        raise KeyboardInterrupt

    monkeypatch.setattr("fftune._tuning._Progress.note_candidate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fftune.plan(np.ones(720)).tune("exhaustive")


@pytest.mark.parametrize("kind", ["dct2", "rconv"])
def test_tuning_other_kinds(kind):
    plan = fftune.plan(np.ones((4, 24)), kind, axes=1)
    assert plan.tune("rapid", progress=False).status == "tuned" and plan.source == "measured"
