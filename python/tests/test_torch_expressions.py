"""Derivatives of expressions, and expressions under PyTorch's transforms and compilers."""

import fftune
import pytest
from random_expressions import RandomProblem

torch = pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", id="gpu")])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    torch.manual_seed(0)
    return request.param


def as_function(problem, device):
    """Of the input and of those operands that can have derivatives."""
    x, options = problem.moved(lambda array: torch.from_numpy(array).to(device))
    operands = options.pop("operands")
    arrays = {name: it for name, it in operands.items() if torch.is_tensor(it)}
    names = [name for name, it in arrays.items() if it.is_floating_point() or it.is_complex()]

    def function(x, *values):
        given = dict(zip(names, values, strict=True))
        return fftune.transform(x, **options, operands={**operands, **given})

    return function, [x, *(operands[name] for name in names)]


@pytest.mark.parametrize("seed", range(2000, 2030))
def test_derivatives_of_random_problems(device, seed):
    problem = RandomProblem(seed, is_double=True)
    function, arguments = as_function(problem, device)
    # Constants let a weighting stay fused.
    for at, each in enumerate(arguments):
        each.requires_grad_(at == 0 or seed % 2 == 0)
    result = function(*arguments)
    problem.check(result.detach().cpu().numpy())
    if result.requires_grad:
        assert torch.autograd.gradcheck(function, arguments, fast_mode=True, check_forward_ad=True)


@pytest.mark.parametrize("seed", range(3000, 3012))
def test_vmap_over_the_input_or_an_operand(device, seed):
    function, arguments = as_function(RandomProblem(seed, is_double=True), device)
    at = seed % len(arguments)

    def of_one(value):
        return function(*arguments[:at], value, *arguments[at + 1 :])

    batch = torch.stack([arguments[at], 0.5 * arguments[at]], -1)
    expected = torch.stack([of_one(it) for it in batch.unbind(-1)])
    torch.testing.assert_close(torch.vmap(of_one, in_dims=-1)(batch), expected)


def welch(x, window):
    operands = {"w": window, "gain": 0.5}
    frames = x.unfold(-1, 16, 8)
    return fftune.transform(
        frames, axes=-1, load="x * w", store="abs2(x) * gain", sum=1, operands=operands
    )


@pytest.mark.parametrize("is_trained", [False, True])
def test_compiled_without_a_break(device, is_trained):
    x = torch.randn(3, 64, device=device, requires_grad=is_trained)
    window = torch.hann_window(16, device=device)
    expected = 0.5 * torch.fft.rfft(x.unfold(-1, 16, 8) * window).abs().square().sum(1)
    got = torch.compile(welch, backend="aot_eager", fullgraph=True)(x, window)
    torch.testing.assert_close(got, expected)
    if is_trained:
        torch.testing.assert_close(*(torch.autograd.grad(it.sum(), x) for it in (got, expected)))


def test_exported(device):
    class Welch(torch.nn.Module):
        forward = staticmethod(welch)

    arguments = torch.randn(3, 64, device=device), torch.hann_window(16, device=device)
    exported = torch.export.export(Welch(), arguments).module()
    torch.testing.assert_close(exported(*arguments), welch(*arguments))


def test_an_operand_on_the_meta_device_is_refused(device):
    x, w = torch.ones(8, device=device), torch.ones(8, device="meta")
    with pytest.raises(ValueError, match="meta"):
        fftune.transform(x, load="x * w", operands={"w": w})
    assert fftune.transform(w, load="x * w", operands={"w": w}).is_meta
