"""Libraries that fftune knows only through DLPack and the array API standard."""

import types

import fftune
import numpy as np
import pytest
import scipy.fft
from support import assert_close, noise

CUDA, PINNED_BY_CUDA, PINNED_BY_ROCM = 2, 3, 11


class Mock:
    """A NumPy array that claims to be in other memory."""

    def __init__(self, values, memory, namespace):
        self.values, self.memory, self.namespace = values, memory, namespace
        self.shape, self.dtype, self.device = values.shape, values.dtype, "the mock's GPU"

    def __array_namespace__(self):
        return self.namespace

    def __dlpack_device__(self):
        return self.memory, 0

    def __dlpack__(self, **options):
        return self.values.__dlpack__()


def allocating_in(memory):
    namespace = types.ModuleType("mock")
    namespace.complex128 = np.dtype(complex)
    namespace.empty = lambda shape, dtype, device: Mock(np.empty(shape, dtype), memory, namespace)
    return namespace


@pytest.mark.parametrize("pinned", [PINNED_BY_CUDA, PINNED_BY_ROCM])
def test_pinned_memory_is_transformed_on_the_host(pinned):
    x = noise((8,), complex)
    assert_close(fftune.fft(Mock(x, pinned, allocating_in(pinned))).values, scipy.fft.fft(x))


def test_a_result_on_another_device_is_never_written():
    with pytest.raises(ValueError, match="data is on .*cpu.* allocates on .*cuda"):
        fftune.fft(Mock(noise((8,), complex), PINNED_BY_CUDA, allocating_in(CUDA)))


def test_integers_on_a_device_without_double_precision():
    xp = pytest.importorskip("array_api_strict")
    result = fftune.rfft(xp.arange(6, device=xp.Device("no_float64")))
    assert_close(np.from_dlpack(result), scipy.fft.rfft(np.arange(6, dtype=np.float32)))
