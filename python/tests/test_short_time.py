"""stft and istft against PyTorch's."""

import fftune
import numpy as np
import pytest
from fftune import _short_time
from support import assert_close, noise

torch = pytest.importorskip("torch")

FORWARD = [
    {"n_fft": 16},
    {"n_fft": 15, "hop_length": 4, "pad_mode": "constant"},
    {"n_fft": 16, "hop_length": 5, "win_length": 9, "normalized": True, "pad_mode": "circular"},
    {"n_fft": 12, "hop_length": 12, "onesided": False, "pad_mode": "replicate"},
    {"n_fft": 8, "hop_length": 11, "center": False},
    {"n_fft": 16, "win_length": 10, "center": False, "align_to_window": True},
]
INVERSE = [
    {"n_fft": 16},
    {"n_fft": 15, "hop_length": 4, "length": 50},
    {"n_fft": 16, "hop_length": 5, "win_length": 9, "normalized": True},
    {"n_fft": 12, "hop_length": 12, "onesided": False, "center": False},
    {"n_fft": 12, "hop_length": 3, "onesided": False, "return_complex": True},
    {"n_fft": 8, "hop_length": 1, "length": 90},
]


def window_for(options, dtype=np.float64):
    return (1 + 0.2 * noise((options.get("win_length", options["n_fft"]),), seed=1)).astype(dtype)


def spectra_for(options, loops=(2,)):
    n = options["n_fft"]
    return noise((*loops, n // 2 + 1 if options.get("onesided", True) else n, 14), complex)


def reference(name, x, window, **options):
    window = window if window is None else torch.from_numpy(window)
    return getattr(torch, name)(torch.from_numpy(x), window=window, **options).numpy()


@pytest.mark.parametrize("options", FORWARD)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_stft(place, options, dtype):
    x = noise((2, 61), dtype)
    window = window_for(options, x.real.dtype)
    got = fftune.stft(place.there(x), window=place.there(window), **options)
    assert_close(place.back(got), reference("stft", x, window, return_complex=True, **options))


@pytest.mark.parametrize("options", FORWARD)
@pytest.mark.parametrize("length", [17, 24, 61, 64])
def test_long_signals_are_not_copied(mutable_place, options, length, monkeypatch):
    monkeypatch.setattr(_short_time, "_FEWEST_SAMPLES_NOT_COPIED", 0)
    x = noise((length,))
    expected = reference("stft", x, None, return_complex=True, **options)
    assert_close(mutable_place.back(fftune.stft(mutable_place.there(x), **options)), expected)


@pytest.mark.parametrize("power", [1, 2, 0.6])
def test_powers_pairs_and_integers(place, power):
    x, window = (1000 * noise((3, 50))).astype(np.int16), window_for({"n_fft": 16}, np.float32)
    expected = reference("stft", x.astype(np.float32), window, n_fft=16, return_complex=True)
    options = {"input": place.there(x), "n_fft": 16, "window": place.there(window)}
    assert_close(place.back(fftune.stft(**options, power=power)), abs(expected) ** power)
    pairs = place.back(fftune.stft(**options, return_complex=False))
    assert_close(pairs, np.stack([expected.real, expected.imag], -1))


@pytest.mark.parametrize("options", INVERSE)
@pytest.mark.parametrize("loops", [(), (2,)])
def test_istft(place, options, loops):
    spectra, window = spectra_for(options, loops), window_for(options)
    got = fftune.istft(place.there(spectra), window=place.there(window), **options)
    assert_close(place.back(got), reference("istft", spectra, window, **options))


def test_more_dimensions_come_back(place):
    x, window = noise((2, 3, 80), np.float32), place.there(np.hanning(17)[:16].astype(np.float32))
    spectra = fftune.stft(place.there(x), 16, window=window)
    assert_close(place.back(fftune.istft(spectra, 16, window=window)), x)


CALLS = [("stft", {**it, "return_complex": True}) for it in FORWARD]
CALLS += [("istft", it) for it in INVERSE]


@pytest.mark.parametrize(("name", "options"), CALLS)
@pytest.mark.parametrize("trains_window", [False, True])
def test_gradients(name, options, trains_window):
    x = noise((2, 61)) if name == "stft" else spectra_for(options)
    x = torch.from_numpy(x).requires_grad_()
    window = torch.from_numpy(window_for(options)).requires_grad_(trains_window)
    got, expected = (getattr(it, name)(x, window=window, **options) for it in (fftune, torch))
    seed, trained = torch.randn_like(expected), (x, window)[: 1 + trains_window]
    torch.testing.assert_close(*(torch.autograd.grad(it, trained, seed) for it in (got, expected)))


def test_second_derivatives_vmap_and_compiling():
    window = torch.hann_window(8, dtype=torch.float64)

    def compress(x):
        spectra = fftune.stft(x, 8, 3, window=window)
        gains = fftune.stft(x, 8, 3, window=window, power=2) + 1
        return fftune.istft(spectra / gains, 8, 3, window=window)

    x = torch.from_numpy(noise((2, 30))).requires_grad_()
    assert torch.autograd.gradgradcheck(compress, x, fast_mode=True)
    torch.testing.assert_close(torch.vmap(compress)(x), compress(x))
    compiled = torch.compile(compress, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(*(torch.autograd.grad(f(x).sum(), x) for f in (compiled, compress)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fftune.stft(np.ones(8), 16), "reflect 8 samples"),
        (lambda: fftune.stft(np.ones(8), 16, center=False), "too short"),
        (lambda: fftune.stft(np.ones(80), 16, 0), "above zero"),
        (lambda: fftune.stft(np.ones(80), 16, window=np.ones(8)), "win_length = 16"),
        (lambda: fftune.stft(np.ones(80), 16, pad_mode="edge"), "pad_mode"),
        (lambda: fftune.stft(np.ones(80, complex), 16, onesided=True), "one-sided"),
        (lambda: fftune.istft(np.ones((8, 4), complex), 16), "8 bins"),
        (lambda: fftune.istft(np.ones((9, 4), complex), 16, 17), "gaps"),
        (lambda: fftune.istft(np.ones((9, 4), complex), 16, 16, window=np.hanning(16)), "zero"),
    ],
)
def test_errors(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
