"""`fftune.torch.enable`, against PyTorch without it."""

import random
import warnings

import pytest

torch = pytest.importorskip("torch")

import fftune.torch  # noqa: E402
from fftune._libraries import torch_shifts  # noqa: E402
from fftune.torch import _kernels, _strides  # noqa: E402

aten = torch.ops.aten
NAMES = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
TYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]


@pytest.fixture(autouse=True)
def disabled_afterwards(monkeypatch):
    monkeypatch.setattr(_kernels, "_has_warned", False)
    torch.manual_seed(0)
    with fftune.torch.disable():
        yield


def oddly_laid_out(draw, shape, dtype, device):
    order = draw.sample(range(len(shape)), len(shape)) if draw.random() < 0.6 else range(len(shape))
    steps = [draw.choice([1, 1, 1, 2]) for _ in shape]
    x = (9 * torch.randn([shape[at] * steps[at] for at in order], dtype=torch.cdouble)).to(device)
    x = (x if dtype.is_complex else x.real).to(dtype, copy=True)
    x = x.permute([list(order).index(at) for at in range(len(shape))])
    x = x[tuple(slice(None, None, step) for step in steps)]
    if draw.random() < 0.1:
        x = x[:1].expand(shape)
    return x.conj() if draw.random() < 0.2 else x


def steps(x):
    return [stride for n, stride in zip(x.shape, x.stride(), strict=True) if n > 1]


def outcome(function, *tensors):
    """The result and the gradients, or the error."""
    tensors = [it.detach().requires_grad_(it.requires_grad) for it in tensors]
    try:
        result = function(*tensors)
    except (RuntimeError, IndexError) as error:
        return error
    trained = [it for it in tensors if it.requires_grad]
    seed = torch.arange(result.numel(), device=result.device).view(result.shape).cos()
    seed = seed * (1 + 2j) if result.is_complex() else seed
    return [result, *(torch.autograd.grad(result, trained, seed.to(result)) if trained else ())]


def on_the_host(x):
    """With its strides, on which the gradient of PyTorch's `stft` depends."""
    moved = torch.empty(0, dtype=x.dtype)
    moved.set_(x.untyped_storage().cpu(), x.storage_offset(), x.shape, x.stride())
    return (moved.conj() if x.is_conj() else moved).requires_grad_(x.requires_grad)


def check_same(function, *tensors):
    """The values are the host's: cuFFT's c2r depends on imaginary parts that it should ignore."""
    theirs = outcome(function, *tensors)
    with fftune.torch.enable(tensors[0].device.type):
        ours = outcome(function, *tensors)
    assert not _kernels._has_warned
    if isinstance(theirs, Exception):
        assert (type(ours), str(ours)) == (type(theirs), str(theirs))
        return
    assert steps(ours[0]) == steps(theirs[0])
    assert ours[0].requires_grad == theirs[0].requires_grad
    for got, wanted in zip(ours, outcome(function, *map(on_the_host, tensors)), strict=True):
        tolerance = 200 * torch.finfo(got.dtype).eps * float(wanted.detach().abs().max() + 1)
        torch.testing.assert_close(got.cpu(), wanted, rtol=0, atol=tolerance)


@pytest.mark.parametrize("seed", range(10))
def test_random_calls(device, seed):
    draw = random.Random(seed)
    for _ in range(30):
        shape = [draw.choice([1, 2, 3, 4, 5]) for _ in range(draw.randint(1, 5))]
        name, suffix = draw.choice(NAMES), draw.choice(["", "", "2", "n", "n"])
        types = TYPES[:2] if name in ("rfft", "ihfft") and draw.random() < 0.9 else TYPES
        x = oddly_laid_out(draw, shape, draw.choice([*types, *types, torch.int32]), device)
        x.requires_grad_(x.dtype != torch.int32 and draw.random() < 0.5)
        count = {"": 1, "2": 2, "n": draw.randint(1, len(shape))}[suffix]
        dim = draw.sample(range(-len(shape), 0), min(count, len(shape)))
        s = [draw.choice([-1, 1, 2, 3, 4, 6, 7]) for _ in dim] if draw.random() < 0.5 else None
        arguments = (s, dim) if suffix else (s and s[0], dim[0])
        arguments = (*arguments, draw.choice([None, "ortho", "forward"]))[: draw.randint(0, 6)]
        function = getattr(torch.fft, name + suffix)
        check_same(lambda x: function(x, *arguments), x)  # noqa: B023


@pytest.mark.parametrize("seed", range(4))
def test_random_short_time_calls(device, seed):
    draw = random.Random(seed)
    for _ in range(25):
        n_fft, dtype = draw.choice([1, 7, 8, 12]), draw.choice(TYPES)
        width = draw.choice([n_fft, n_fft, n_fft - 1, n_fft + 1][: draw.choice([3, 3, 4])])
        window = torch.rand(width, dtype=dtype.to_real(), device=device) + 0.5
        window = window * 0 if draw.random() < 0.05 else window.requires_grad_(draw.random() < 0.3)
        options = {
            "hop_length": draw.choice([None, 1, 3, 5]),
            "win_length": width,
            "center": draw.random() < 0.5,
            "normalized": draw.random() < 0.5,
            "onesided": draw.choice([None, None, None, False, True]),
        }
        batch = draw.choice([[], [1], [3]])
        if dtype.is_complex and draw.random() < 0.7:
            function, shape = torch.istft, [*batch, draw.choice([n_fft // 2 + 1] * 2 + [n_fft]), 6]
            options.update(length=draw.choice([None, None, 4, 99]))
            options.update(return_complex=draw.random() < 0.2)
        else:
            function, shape = torch.stft, [*batch, draw.choice([5, 20, 31])]
            options.update(return_complex=draw.choice([None, False, True, True, True, True]))
        x = oddly_laid_out(draw, shape, dtype, device).requires_grad_(draw.random() < 0.5)
        check_same(lambda x, w: function(x, n_fft, window=w, **options), x, window)  # noqa: B023


@pytest.mark.parametrize("shape", [(4, 6), (3, 4, 6), (2, 5, 1, 4), ()])
@pytest.mark.parametrize("dim", [None, (-1, -2), (0, 0), (0, 7), ()])
def test_shifts(device, shape, dim):
    for function in (torch.fft.fftshift, torch.fft.ifftshift):
        x = torch.randn(shape, device=device, requires_grad=True)
        check_same(lambda x: function(x, dim), x)  # noqa: B023


@pytest.mark.parametrize("dim", [0, -1])
def test_a_large_transposed_tensor_is_shifted_as_pytorch_does(device, dim):
    x = torch.randn(1025, 1024, device=device).mT
    check_same(lambda x: torch.fft.fftshift(x, dim), x)
    # What a GPU runs, also on the host.
    moved = torch_shifts.mover(x.shape, x.dtype, (dim,), 1, False, True)(x)
    assert moved.is_contiguous() and torch.equal(moved, torch.fft.fftshift(x, dim))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_pads_and_windows_are_inside_the_plan(device, launches, mode):
    x, window = torch.randn(3, 40, device=device), torch.hann_window(8, device=device)
    with mode(), fftune.torch.enable(device):
        spectrum = torch.fft.rfft(x, 64)
        frames = torch.stft(x, 8, window=window, return_complex=True)
        shifted = torch.fft.fftshift(x[:2])
        torch.testing.assert_close(torch.istft(frames, 8, window=window), x)
    assert launches[0].operation.input_extents == (40,)
    assert launches[1].operation.input_hop == launches[-1].operation.output_hop == 2
    assert not any(it.copies_input for it in launches)
    assert not any(it._is_view() for it in (spectrum, frames, shifted))


def test_a_gradient_is_one_real_transform(device, launches):
    x = torch.randn(3, 40, device=device, requires_grad=True)
    with fftune.torch.enable(device):
        torch.fft.rfft(x, 64).mul_(2).abs().sum().backward()
    assert [it.operation.kind for it in launches] == ["r2c", "c2r"]


def test_switching(launches):
    def runs_on_fftune():
        launches.clear()
        torch.fft.fft(torch.ones(4, dtype=torch.int32))
        return bool(launches)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with fftune.torch.enable():
            assert not runs_on_fftune()
        fftune.torch.enable("cpu")
        with fftune.torch.enable("cpu"), fftune.torch.enable("cuda"):
            assert runs_on_fftune()
        with fftune.torch.disable():
            assert not runs_on_fftune()
        assert runs_on_fftune()
        fftune.torch.disable()
        assert not runs_on_fftune()
    with pytest.raises(ValueError, match="'cuda' or 'cpu'"):
        fftune.torch.enable("mps")


def test_what_no_plan_can_do_is_handed_back_and_said_once(device):
    x = torch.randn((2,) * 9, dtype=torch.complex64, device=device)
    dim = (0, 2, 4, 6, 8)
    expected = torch.fft.fftn(x, dim=dim)
    with fftune.torch.enable(device), pytest.warns(RuntimeWarning, match="8 dimensions") as said:
        torch.testing.assert_close(torch.fft.fftn(x, dim=dim), expected)
        torch.testing.assert_close(torch.fft.fftn(x, dim=dim, out=torch.empty_like(x)), expected)
    assert len(said) == 1


@pytest.mark.parametrize("name", ["fftn", "ifft", "rfftn", "irfftn", "hfft", "ihfftn", "fft"])
def test_out(device, launches, name):
    is_real = name in ("rfftn", "ihfftn", "fft")
    x = torch.randn(4, 3, 6, dtype=torch.float32 if is_real else torch.complex64, device=device)
    x = torch.fft.rfftn(x.real) if name == "irfftn" else x.real + 0j if name == "hfft" else x
    function = getattr(torch.fft, name)
    like = function(x)
    for make in [
        lambda: like.new_empty(0),
        lambda: like.new_empty(like.shape[::-1]).permute(2, 1, 0),
        lambda: like.new_empty(like.shape).conj(),
        lambda: like.new_empty(1).expand(like.shape),
        lambda: like.new_empty(like.shape, dtype=torch.promote_types(like.dtype, torch.double)),
        lambda: like.new_empty(like.shape, dtype=torch.int32),
    ]:
        theirs = outcome(lambda x: function(x, out=make()), x)  # noqa: B023
        with fftune.torch.enable(device):
            ours = outcome(lambda x: function(x, out=make()), x)  # noqa: B023
        if isinstance(theirs, Exception):
            assert str(ours) == str(theirs)
        else:
            torch.testing.assert_close(ours, theirs, check_stride=True, rtol=0, atol=1e-4)
    with fftune.torch.enable(device), pytest.warns(UserWarning, match="was resized"):
        torch.testing.assert_close(function(x, out=like.new_empty(7)), like, rtol=0, atol=1e-4)
    assert launches


def test_in_place(device):
    x = torch.randn(3, 8, dtype=torch.complex64, device=device)
    expected = torch.fft.fft(x)
    with fftune.torch.enable(device):
        assert torch.fft.fft(x, out=x) is x
    torch.testing.assert_close(x, expected)


@pytest.mark.parametrize("dim", [[2], [0, 1], [2, 0], [0, 1, 2, 3]])
def test_both_sides_of_a_real_spectrum(device, dim):
    x = torch.randn(3, 4, 5, 6, device=device, requires_grad=True)
    check_same(lambda x: aten._fft_r2c(x, dim, 1, False), x)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_half_precision(device, launches, monkeypatch):
    x = torch.randn(2, 8, 16, device=device).half()
    expected = torch.fft.rfft2(x.float(), norm="ortho")
    check_same(torch.fft.rfft, x[..., :6])
    # PyTorch has none on the host.
    monkeypatch.setitem(_kernels.TYPES, "cpu", _kernels.TYPES["cuda"])
    with fftune.torch.enable(device):
        spectrum = aten._fft_r2c(x, [1, 2], 1, True)
        back = aten._fft_c2r(aten._fft_c2c(spectrum, [1], 1, False), [2], 1, 16)
        both_sides = aten._fft_r2c(x, [1, 2], 1, False)
    assert (spectrum.dtype, len(launches)) == (torch.complex32, 4)
    torch.testing.assert_close(both_sides[..., :9].to(expected.dtype), expected, rtol=0, atol=4e-3)
    torch.testing.assert_close(spectrum.to(expected.dtype), expected, rtol=0, atol=4e-3)
    torch.testing.assert_close(back, x, rtol=0, atol=8e-3)
    fftune.clear_cache()


@pytest.mark.skipif(torch.__version__ < "2.13", reason="its rules differ from its own kernels")
def test_the_rule_for_a_graphics_card_is_that_of_the_compiler():
    draw = random.Random(0)
    with torch._subclasses.FakeTensorMode():
        for _ in range(150):
            shape = tuple(draw.randint(2, 5) for _ in range(draw.randint(1, 5)))
            strides = tuple(draw.sample([1, 6, 36, 216, 1296], len(shape)))
            kind = draw.choice(["c2c", "r2c", "c2r"])
            axes = draw.sample(range(len(shape)), draw.randint(1, len(shape)))
            axes = tuple(sorted(axes) if draw.random() < 0.5 else axes)
            dtype = torch.float32 if kind == "r2c" else torch.complex64
            x = torch.empty_strided(shape, strides, dtype=dtype, device="cuda")
            last = 2 * shape[axes[-1]] - 1 if kind == "c2r" else draw.random() < 0.7
            result = getattr(aten, f"_fft_{kind}")(x, list(axes), 0, last)
            ours = _strides.promised("cuda", kind, shape, strides, axes, tuple(result.shape))
            assert ours == result.stride()


class Model(torch.nn.Module):
    def forward(self, x, window):
        frames = torch.stft(x, 8, window=window, return_complex=True)
        return torch.fft.irfft2(torch.fft.fftshift(frames) * 2, (4, 6)).sin()


def exported(model, *inputs):
    program = torch.export.export(model, inputs)
    assert "fftune" not in str(program.graph)
    return program.run_decompositions({}).module()(*inputs)


def compiled_for_inference(model, *inputs):
    with torch.inference_mode():
        return torch.compile(model, backend="aot_eager", fullgraph=True)(*inputs)


WAYS = {
    "compile": lambda model, *inputs: torch.compile(model, backend="aot_eager")(*inputs),
    "inference": compiled_for_inference,
    "export": exported,
    "vmap": lambda model, x, window: torch.vmap(model, (0, None))(x, window),
    "hessian": lambda model, *inputs: torch.func.hessian(lambda *it: model(*it).sum())(*inputs),
    "trace": lambda model, *inputs: torch.jit.trace(model, inputs)(*(2 * it for it in inputs)),
}


@pytest.mark.parametrize("way", WAYS)
def test_tracers_see_pytorchs_operators(device, launches, way):
    x = torch.randn(2, 16, dtype=torch.float64, device=device)
    window = torch.hann_window(8, dtype=torch.float64, device=device)
    results = []
    for switch in (fftune.torch.enable, lambda _: fftune.torch.disable()):
        torch.compiler.reset()
        with switch(device):
            results.append(WAYS[way](Model(), x, window).cpu())
    assert launches
    # Only on the host is c2r of such data defined.
    expected = results[1] if device == "cpu" else WAYS[way](Model(), x.cpu(), window.cpu())
    torch.testing.assert_close(results[0], expected)


def test_kernels_are_not_traced_from_uncompiled_code(launches):
    graphs = []

    @torch.compiler.disable(recursive=False)
    def uncompiled(x):
        return torch.fft.rfft(x), torch.fft.fft(x.int())

    def backend(graph, _):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    with fftune.torch.enable("cpu"):
        torch.compile(lambda x: uncompiled(x), backend=backend)(torch.ones(6))
    assert len(launches) == 2 and not graphs


def test_gpu_inductor_and_graphs():
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")

    def step(x):
        y = torch.fft.irfftn(torch.fft.rfftn(x.sin(), (6, 8, 10)) * 2).cos()
        return y, torch.autograd.grad(y.square().sum(), x)[0]

    x = torch.randn(6, 8, 9, device="cuda")
    expected, graph = step(x.clone().requires_grad_()), torch.cuda.CUDAGraph()
    with fftune.torch.enable():
        # Inductor asserts the strides.
        for dim in (None, (0, 2), (1, 2)):
            torch.compile(lambda x: torch.fft.rfftn(x, dim=dim))(x)  # noqa: B023
        with torch.cuda.graph(graph):
            got = step(x.clone().requires_grad_())
    fftune.clear_cache()
    graph.replay()
    torch.testing.assert_close(got, expected, rtol=0, atol=1e-4)
