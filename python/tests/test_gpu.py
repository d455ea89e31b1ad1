"""Streams, allocators and graphs."""

import gc

import fftune
import pytest
import scipy.fft
from fftune import _planners
from support import assert_close, noise

# Too long for one kernel, and prime, so that the plan has tables and a work buffer.
LONG = 100003
# Keeps a stream busy for about 50 ms, so that work on any other would overtake it.
DELAY_CYCLES = 10**8


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return torch


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def forget_plans():
    _planners.reopen(None)
    gc.collect()


def test_torch_current_stream_and_allocator(torch):
    data = noise((2, LONG), "complex64")
    source = torch.from_numpy(data).cuda()
    x = torch.zeros_like(source)
    for _ in range(5):
        fftune.fft(x)
    work_bytes = fftune.plan(x, axes=1).work_bytes
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        x.copy_(source)
        assert_close(fftune.fft(x).cpu().numpy(), scipy.fft.fft(data))
    assert work_bytes > 0
    assert torch.cuda.max_memory_allocated() - before >= x.nbytes + work_bytes


def test_torch_graph_outlives_the_cache(torch):
    data = noise((3, LONG), "complex64")
    x = torch.zeros(data.shape, dtype=torch.complex64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = fftune.ifft(x)
    forget_plans()
    x.copy_(torch.from_numpy(data))
    graph.replay()
    assert_close(result.cpu().numpy(), scipy.fft.ifft(data))


def test_torch_gradients(torch):
    x = torch.randn(2, 3, 8, dtype=torch.float64, device="cuda", requires_grad=True)
    kernel = torch.randn(1, 3, 8, dtype=torch.float64, device="cuda", requires_grad=True)

    def function(x, kernel):
        return fftune.rfft(fftune.dct(fftune.fftconvolve(x, kernel, axes=2)))

    assert torch.autograd.gradcheck(function, (x, kernel), fast_mode=True)


def test_torch_weights_of_gradients_suit_any_graph_and_stream(torch):
    def gradient(fft):
        leaf = x.clone().requires_grad_()
        return torch.autograd.grad(fft.irfft(fft.rfft(leaf) ** 2).sin().sum(), leaf)[0]

    x, graph = torch.randn(3, 54, dtype=torch.float64, device="cuda"), torch.cuda.CUDAGraph()
    expected = gradient(torch.fft)
    forget_plans()
    with torch.cuda.graph(graph):
        captured = gradient(fftune)
    # The graph has not run, and its plans serve another stream.
    torch.testing.assert_close(gradient(fftune), expected)
    forget_plans()
    fftune.ifft(x)
    graph.replay()
    torch.testing.assert_close(captured, expected)


def test_arrays_on_two_devices_are_refused(torch):
    x = torch.ones(8, device="cuda")
    with pytest.raises(ValueError, match="filters are on"):
        fftune.plan(x, "rconv")(x, torch.ones(5))


def test_cupy_graph_on_its_current_stream(cupy):
    data = noise((5, LONG), "complex64")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(data.shape, "complex64")
        stream.begin_capture()
        result = fftune.fft(x)
        graph = stream.end_capture()
        forget_plans()
        # If the work buffer went back to the pool, this would get it.
        later = cupy.ones(fftune.plan(x, axes=1).work_bytes, "uint8")
        x.set(data)
        graph.launch(stream)
        assert_close(result.get(), scipy.fft.fft(data))
        assert later.all()
