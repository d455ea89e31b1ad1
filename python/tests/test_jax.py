"""JAX without its wide types, which is its default, and its kinds of memory."""

import fftune
import numpy as np
import pytest
import scipy.fft
import scipy.signal
from support import assert_close, noise


@pytest.fixture(params=["cpu", "gpu"], ids=["jax", "jax_gpu"])
def jax(request):
    jax = pytest.importorskip("jax")
    if request.param == "gpu" and jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    with jax.enable_x64(False), jax.default_device(jax.devices(request.param)[0]):
        yield jax


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "hfft", "dct"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32"])
def test_integers_become_the_widest_type_that_is_enabled(jax, name, dtype):
    x = np.arange(6).astype(dtype)
    for widest in ("float32", "float64", "float32"):
        with jax.enable_x64(widest == "float64"):
            result = getattr(fftune, name)(jax.numpy.asarray(x))
        assert_close(np.asarray(result), getattr(scipy.fft, name)(x.astype(widest)))


def test_plans_and_convolutions_of_integers(jax):
    x, floats = jax.numpy.arange(6), np.arange(6, dtype=np.float32)
    assert_close(np.asarray(fftune.plan(x)(x)), scipy.fft.rfft(floats))
    assert_close(np.asarray(fftune.fftconvolve(x, x)), scipy.signal.fftconvolve(floats, floats))


@pytest.mark.parametrize("method", ["auto", "direct"])
def test_correlations_of_integers_are_exact(jax, method):
    a, b = jax.numpy.array([2**29 + 1, 3, -5]), jax.numpy.array([3, 1])
    result = fftune.correlate(a, b, method=method)
    assert (result.dtype, result.tolist()) == (np.int32, [2**29 + 1, 3 * 2**29 + 6, 4, -15])
    assert fftune.correlate(a, b.astype("float32"), method=method).dtype == np.float32
    with pytest.raises(OverflowError, match="int32"):
        fftune.correlate(a, a, method=method)


def test_frequencies_of_long_transforms(jax):
    def ends():
        return fftune.fftfreq(2**24 + 3, 1 / (2**24 + 3), xp=jax.numpy)[-3:]

    assert ends().tolist() == jax.jit(ends)().tolist() == [-3, -2, -1]


@pytest.mark.parametrize("memory", ["pinned_host", "unpinned_host"])
def test_an_array_in_the_hosts_memory(jax, memory):
    host = noise((4, 64), np.complex64)
    device = jax.numpy.zeros(1).device
    if memory not in [each.kind for each in device.addressable_memories()]:
        pytest.skip(f"{device} has no {memory} memory")
    x = jax.device_put(host, jax.sharding.SingleDeviceSharding(device, memory_kind=memory))
    convolution = scipy.fft.ifft(scipy.fft.fft(host) * host, norm="forward")
    for result, expected in [
        (fftune.fft(x), scipy.fft.fft(host)),
        (fftune.hfft(x), scipy.fft.hfft(host)),
        (fftune.fftconvolve(x, x), scipy.signal.fftconvolve(host, host)),
        (fftune.plan(x, "conv", axes=1, filters=x)(x), convolution),
    ]:
        assert result.device == device
        assert_close(np.asarray(result), expected)
