"""Contexts, graphs and plans that come and go while transforms are under way, on an NVIDIA GPU.

usage: python3 lifetimes.py package CASE, or: tune exec -- python3 lifetimes.py preloaded CASE

Each case needs a process of its own, since a failure can hang it or spoil its context.
Without a CASE, this lists them.
"""

import ctypes
import gc
import importlib
import sys

import numpy as np

INTERFACE = sys.argv[1]
# About a tenth of a second, in which work that is not ordered behind it overtakes it.
DELAY_CYCLES = 200_000_000
SPIN = """extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;);
}"""


def transforms(library):
    return importlib.import_module("fftune") if INTERFACE == "package" else library.fft


def signal(*shape):
    real, imaginary = np.random.default_rng(1).standard_normal((2, *shape), np.float32)
    return real + 1j * imaginary


def assert_close(result, expected):
    assert np.linalg.norm(result - expected) < 2e-6 * np.linalg.norm(expected), expected.shape


def delay_in_cupy():
    import cupy

    kernel = cupy.RawKernel(SPIN, "spin")
    kernel((1,), (1,), (cupy.int64(1),))
    return lambda: kernel((1,), (1,), (cupy.int64(2 * DELAY_CYCLES),))


def check_behind_a_delay(name, *shape):
    import torch

    data = signal(*shape)
    source = torch.from_numpy(data).cuda()
    x = torch.zeros_like(source)
    # The later calls have compiled code.
    for _ in range(5):
        x.zero_()
        torch.cuda.current_stream().synchronize()
        torch.cuda._sleep(DELAY_CYCLES // 5)
        result = getattr(transforms(torch), name)(x.copy_(source)).cpu().numpy()
    assert_close(result, getattr(np.fft, name)(data.astype(np.complex128)))


def green(units, is_current):
    """Plans from outside run inside, and those from inside outlive the context."""
    import torch
    from torch.cuda.green_contexts import GreenContext

    # The large complex ones have clusters.
    old = [("fft2", 8, 32, 32), ("fft2", 64, 256, 256)]
    new = [("fft2", 8, 64, 32), ("fft", 200, 32768), ("irfft2", 65, 256, 129)]
    for call in old:
        check_behind_a_delay(*call)
    context = GreenContext.create(num_sms=units, device_id=0)
    if is_current:
        context.set_context()
    with torch.cuda.stream(None if is_current else context.Stream()):
        for call in old + new:
            check_behind_a_delay(*call)
    if is_current:
        context.pop_context()
    torch.cuda.synchronize()
    del context
    for call in new:
        check_behind_a_delay(*call)


def green_context():
    green(8, is_current=True)


def green_stream():
    green(64, is_current=False)


def graph_on_a_green_stream():
    import torch
    from torch.cuda.green_contexts import GreenContext

    context, data = GreenContext.create(num_sms=16, device_id=0), signal(64, 256, 256)
    x, graph = torch.from_numpy(data).cuda(), torch.cuda.CUDAGraph()
    transforms(torch).fft2(x)
    with torch.cuda.graph(graph, stream=context.Stream()):
        result = transforms(torch).fft2(x)
    graph.replay()
    assert_close(result.cpu().numpy(), np.fft.fft2(data.astype(np.complex128)))


def in_place_on_a_green_stream():
    """With clusters this needs no work buffer, and without them it does."""
    import fftune
    import torch
    from torch.cuda.green_contexts import GreenContext

    context, data = GreenContext.create(num_sms=8, device_id=0), signal(200, 32768)
    with torch.cuda.stream(context.Stream()):
        x = torch.from_numpy(data).cuda()
        plan = fftune.plan(x, axes=1, out=x)
        assert plan.work_bytes == 0
        assert_close(plan(x).cpu().numpy(), np.fft.fft(data.astype(np.complex128)))


def another_context():
    """A context that the program creates has a default stream of its own."""
    import cupy

    data, driver, context = signal(8, 96, 96), ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    source = cupy.asarray(data)
    x = cupy.zeros_like(source)
    for _ in range(5):
        transforms(cupy).fft2(x).get()
    assert driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    delay = delay_in_cupy()
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)):
        with stream:
            x.data.memset_async(0, x.nbytes, stream)
            stream.synchronize()
            delay()
            x.data.copy_from_device_async(source.data, x.nbytes, stream)
            assert_close(transforms(cupy).fft2(x).get(), np.fft.fft2(data))


def dropped_while_it_runs():
    """CuPy gives a plan's work area back to its pool at once, and the next arrays get it."""
    import cupy

    make_plan = importlib.import_module("cupyx.scipy.fft").get_fft_plan
    delay, stream = delay_in_cupy(), cupy.cuda.Stream(non_blocking=True)
    # The first needs only a pipeline's counters, and in place the second needs room for data.
    for shape, axes in (((32, 1024, 1024), (1, 2)), ((8, 1 << 20), (1,))):
        x = cupy.zeros(shape, cupy.complex64)
        plan = make_plan(x, axes=axes)
        work_bytes = plan.work_area.mem.size if plan.work_area else 0
        assert (work_bytes == 0) == (len(axes) == 2), work_bytes
        cupy.cuda.Device().synchronize()
        with stream:
            for _ in range(6):
                plan.fft(x, x, -1)
            stream.synchronize()
            delay()
            plan.fft(x, x, -1)
        del plan
        others = [cupy.full(max(512, work_bytes), 7, cupy.uint8) for _ in range(8)]
        cupy.cuda.Device().synchronize()
        assert all((other == 7).all() for other in others)


def dropped_in_a_capture():
    import cupy

    data, stream = signal(4, 4099), cupy.cuda.Stream(non_blocking=True)
    with stream:
        x = cupy.asarray(data)
        result = cupy.zeros_like(x)
        plan = cupy.cuda.cufft.Plan1d(4099, cupy.cuda.cufft.CUFFT_C2C, 4)
        plan.fft(x, result, 1)
        stream.begin_capture()
        plan.fft(x, result, -1)
        del plan
        graph = stream.end_capture()
        graph.launch(stream)
        assert_close(result.get(), np.fft.fft(data))


def plain_edges():
    import cupy

    x, stream = cupy.ones((96, 96, 96), cupy.complex64), cupy.cuda.Stream(non_blocking=True)
    with stream:
        cupy.fft.fftn(x)
        stream.begin_capture()
        cupy.fft.fftn(x)
        graph = stream.end_capture()
    ends, count = [(ctypes.c_void_p * 16)() for _ in range(2)], ctypes.c_size_t(16)
    list_edges = ctypes.CDLL("libcuda.so.1").cuGraphGetEdges
    assert list_edges(ctypes.c_void_p(graph.graph), *ends, ctypes.byref(count)) == 0
    assert count.value > 0


def dropped_before_a_callback():
    """Freeing the tables waits for the stream, whose callback needs the interpreter."""
    import cupy
    import fftune

    delay, stream, called = delay_in_cupy(), cupy.cuda.Stream(non_blocking=True), []
    x = cupy.ones(4194319, cupy.complex128)
    plan = fftune.plan(x)
    plan(x)
    cupy.cuda.Device().synchronize()
    with stream:
        delay()
    stream.launch_host_func(called.append, 1)
    del plan
    stream.synchronize()
    assert called == [1]


def dropped_on_a_green_stream():
    """Its tables are too large for the device to keep, so they are freed with it."""
    import fftune
    import torch
    from torch.cuda.green_contexts import GreenContext

    context, data = GreenContext.create(num_sms=32, device_id=0), signal(4194319)
    x = torch.from_numpy(data).cuda().cdouble()
    plan, stream = fftune.plan(x), context.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(5):
            plan(x)
        torch.cuda._sleep(DELAY_CYCLES)
        result = plan(x)
        del plan
        gc.collect()
        assert stream.query()
        assert_close(result.cpu().numpy(), np.fft.fft(data.astype(np.complex128)))


CASES = [green_context, green_stream, graph_on_a_green_stream, another_context]
CASES += {
    "package": [in_place_on_a_green_stream, dropped_before_a_callback, dropped_on_a_green_stream],
    "preloaded": [dropped_while_it_runs, dropped_in_a_capture, plain_edges],
}[INTERFACE]
BY_NAME = {case.__name__: case for case in CASES}

if sys.argv[2:]:
    BY_NAME[sys.argv[2]]()
else:
    print(*BY_NAME)
