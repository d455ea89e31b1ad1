"""Forward mode and torch.func, nested and through graphs, against the same with torch.fft."""

import itertools

import fftune
import pytest

torch = pytest.importorskip("torch")
forward_ad, func = torch.autograd.forward_ad, torch.func


def noise(*shape, device="cpu"):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=torch.float64, generator=generator).to(device)


def test_a_tangent_passes_through_a_gradient(device):
    def function(a, s):
        return (fftune.rfft(a).real * s).sum()

    x, s = torch.tensor([1.0, 2, 3, 4], device=device), torch.tensor(2.0, device=device)
    assert func.jacfwd(func.jacrev(function, 1), 0)(x, s).tolist() == pytest.approx([3, 0, 1, 0])


# Each takes 3 rows of 4 points and 2 rows of 3, and is not linear in either.


def transforms(fft):
    def function(x, kernel):
        spectrum = fft.rfftn(x.sin(), (3, 3)) * fft.ihfft(kernel.cos())[0]
        return fft.hfft(fft.ifft(spectrum * spectrum, 2, 0), 3) + fft.irfft(spectrum, 3)[:2]

    return function


def planned(x, kernel):
    plan = fftune.plan(x, "rconv", axes=1, filters=fftune.rfft(kernel.cos(), 4), correlate=True)
    return plan(x.sin()).sin()


def unplanned(x, kernel):
    filters = torch.fft.rfft(kernel.cos(), 4)[[0, 1, 0]].conj()
    return torch.fft.irfft(torch.fft.rfft(x.sin()) * filters, norm="forward").sin()


def convolved(x, kernel):
    return fftune.fftconvolve(x.sin(), kernel.cos()).sin()


def multiplied(x, kernel):
    spectra = [torch.fft.rfft2(each, (4, 6)) for each in (x.sin(), kernel.cos())]
    return torch.fft.irfft2(spectra[0] * spectra[1]).sin()


FUNCTIONS = {
    "transforms": (transforms(fftune), transforms(torch.fft)),
    "plan": (planned, unplanned),
    "fftconvolve": (convolved, multiplied),
}


def nested(function, order):
    """Each derivative is along both arguments."""
    x, kernel = noise(3, 4), noise(2, 3)

    def of_steps(steps):
        return function(steps[0] * x, steps[1] * kernel).sum()

    for each in order:
        of_steps = getattr(func, each)(of_steps)
    return of_steps


ORDERS = [it for depth in (1, 2, 3) for it in itertools.product(["jacfwd", "jacrev"], repeat=depth)]


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_derivatives_nest(name, order):
    ours, theirs = (nested(each, order)(noise(2)) for each in FUNCTIONS[name])
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("inner", "outer"), [(0, 1), (1, 0), (1, 1)])
def test_each_level_may_take_another_argument(device, name, inner, outer):
    inputs = noise(3, 4, device=device), noise(2, 3, device=device)
    for first, second in itertools.product([func.jacfwd, func.jacrev], repeat=2):
        results = [second(first(each, inner), outer)(*inputs) for each in FUNCTIONS[name]]
        torch.testing.assert_close(*results)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dimensions", [(0, None), (2, None), (None, 1), (1, 2)])
def test_vmap(device, name, dimensions):
    inputs = [
        noise(*(shape if at is None else (*shape[:at], 5, *shape[at:])), device=device)
        for shape, at in zip([(3, 4), (2, 3)], dimensions, strict=True)
    ]
    torch.testing.assert_close(*(func.vmap(it, dimensions)(*inputs) for it in FUNCTIONS[name]))


def test_vmap_is_one_transform():
    batched = func.vmap(func.vmap(fftune.dct))
    graph = torch.fx.experimental.proxy_tensor.make_fx(lambda x: batched(x))
    nodes = graph(noise(2, 3, 4)).graph.nodes
    assert sum(node.target is torch.ops.fftune.transform.default for node in nodes) == 1


def test_linearize_functionalize_and_a_vjp_that_outlives_its_level():
    inputs = noise(3, 4), noise(2, 3)

    def results(function):
        result, pull_back = func.vjp(function, *inputs)
        push_forward = func.linearize(function, *inputs)[1]
        return pull_back(result), push_forward(*inputs), func.functionalize(function)(*inputs)

    torch.testing.assert_close(results(convolved), results(multiplied))


def dual_tangent(function, *inputs):
    with forward_ad.dual_level():
        result = function(*(forward_ad.make_dual(each, each.cos()) for each in inputs))
        return forward_ad.unpack_dual(result).tangent


def func_tangent(function, *inputs):
    return func.jvp(function, inputs, tuple(each.cos() for each in inputs))[1]


def test_a_tangent_reaches_out():
    x, out = noise(8), torch.zeros(5, dtype=torch.complex128)
    tangent = dual_tangent(lambda x: fftune.plan(x)(x, out=out), x)
    torch.testing.assert_close(tangent, torch.fft.rfft(x.cos()))


class Module(torch.nn.Module):
    def forward(self, x, kernel):
        return convolved(x, kernel)


@pytest.mark.parametrize("strict", [False, True])
def test_derivatives_of_an_exported_graph(device, strict):
    inputs = noise(3, 4, device=device), noise(2, 3, device=device)
    exported = torch.export.export(Module(), inputs, strict=strict).module()
    for tangent in (dual_tangent, func_tangent):
        torch.testing.assert_close(tangent(exported, *inputs), tangent(multiplied, *inputs))
    hessians = [func.hessian(each, (0, 1))(*inputs) for each in (exported, multiplied)]
    torch.testing.assert_close(*hessians)


@pytest.mark.parametrize("tangent", [dual_tangent, func_tangent])
@pytest.mark.parametrize("is_inside", [False, True])
def test_tangents_and_torch_compile(tangent, is_inside):
    torch.compiler.reset()
    inputs = noise(3, 4), noise(2, 3)
    if is_inside:
        result = torch.compile(tangent, fullgraph=True, backend="aot_eager")(convolved, *inputs)
    else:
        result = tangent(torch.compile(convolved, backend="aot_eager"), *inputs)
    torch.testing.assert_close(result, tangent(multiplied, *inputs))


def test_a_hessian_compiles():
    torch.compiler.reset()
    inputs = noise(3, 4), noise(2, 3)
    compiled = torch.compile(func.hessian(convolved, 1), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(*inputs), func.hessian(multiplied, 1)(*inputs))
