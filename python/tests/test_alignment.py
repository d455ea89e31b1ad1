"""Arrays at addresses that a plan cannot use: as the input, as `out` and as filters."""

import fftune
import numpy as np
import pytest
import scipy.fft
import scipy.signal
from support import assert_close, noise


class Shifted:
    """Makes a library's arrays some bytes past an aligned address."""

    def __init__(self, place, name):
        self.place, self.name = place, name

    def there(self, x, offset):
        memory = np.concatenate([np.zeros(offset, np.uint8), x.reshape(-1).view(np.uint8)])
        memory = pytest.importorskip("cupy").asarray(memory) if "gpu" in self.name else memory
        array = memory[offset:].view(x.dtype).reshape(x.shape)
        if self.name == "torch":
            return pytest.importorskip("torch").from_numpy(array)
        if self.name == "torch_gpu":
            if offset % x.real.itemsize:
                pytest.skip("PyTorch's own kernels cannot read such a tensor")
            return pytest.importorskip("torch").as_tensor(array, device="cuda")
        return (
            pytest.importorskip("array_api_strict").asarray(array)
            if self.name == "strict"
            else array
        )

    def back(self, array):
        return self.place.back(array)


@pytest.fixture
def shifted(place, request):
    return Shifted(place, request.node.callspec.params["place"])


MUTABLE = ["numpy", "torch", "torch_gpu", "cupy_gpu"]


@pytest.mark.parametrize("place", [*MUTABLE, "strict"], indirect=True)
@pytest.mark.parametrize(("dtype", "offset"), [("c8", 4), ("c16", 8), ("c16", 1), ("f4", 2)])
def test_input(shifted, dtype, offset):
    x = noise((3, 8), dtype)
    for name in ("fft", "hfft", "dct", "fftshift"):
        # The aligned array's plan is in the cache by the second call.
        for each in (0, offset):
            result = getattr(fftune, name)(shifted.there(x, each).T)
            assert_close(shifted.back(result), getattr(scipy.fft, name)(x.T))
    result = fftune.correlate(shifted.there(x, offset), shifted.there(x, offset))
    assert_close(shifted.back(result), scipy.signal.correlate(x, x))


@pytest.mark.parametrize("place", MUTABLE, indirect=True)
@pytest.mark.parametrize("offsets", [(8, 0, 0), (0, 8, 0), (0, 0, 8), (8, 8, 8)])
def test_filters_and_out(shifted, offsets):
    arrays = [noise((3, 8), complex, seed) for seed in range(3)]
    expected = scipy.fft.ifft(scipy.fft.fft(arrays[0]) * arrays[1], norm="forward")
    x, filters, out = map(shifted.there, arrays, offsets)
    plan = fftune.plan(x, "conv", axes=1, filters=filters, out=out)
    assert_close(shifted.back(plan(x)), expected)
    assert_close(shifted.back(plan(x, out=x)), expected)


@pytest.mark.parametrize("place", MUTABLE, indirect=True)
@pytest.mark.parametrize("offset", [2, 6, 1])
def test_half_pairs(shifted, offset):
    pairs = noise((3, 8, 2), np.float16)
    expected = scipy.fft.fft(pairs.astype(np.float32).view(np.complex64)[..., 0])
    x = shifted.there(pairs, offset)
    assert_close(shifted.back(fftune.plan(x, "c2c", axes=1)(x)), expected)
    if "torch" not in shifted.name:
        plan, out = fftune.plan(x, "c2c", axes=1, ostorage="f16"), shifted.there(pairs, offset)
        plan(shifted.there(pairs, 0), out=out)
        assert_close(shifted.back(out).astype("f4").view("c8")[..., 0], expected, 1e-3)


def test_conjugated_views_of_unaligned_tensors():
    torch = pytest.importorskip("torch")
    x = torch.frombuffer(bytearray(16 * 24 + 8), dtype=torch.complex128, offset=8).view(4, 6).T
    values = torch.from_numpy(noise((6, 4), complex))
    fftune.plan(values, axes=1)(values, out=x.conj())
    torch.testing.assert_close(fftune.ifft(x.conj()), values)
    spectrum = fftune.ifft(x.requires_grad_().conj())
    gradient = torch.autograd.grad(spectrum, x, values)[0]
    torch.testing.assert_close(gradient, torch.fft.fft(values).conj() / 4)


def test_bfloat16_pairs_as_out():
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(noise((8,), np.complex64))
    out = torch.zeros(17, dtype=torch.bfloat16)[1:].view(8, 2)
    fftune.plan(x, ostorage="bf16")(x, out=out)
    torch.testing.assert_close(out, torch.view_as_real(torch.fft.fft(x)).bfloat16())
