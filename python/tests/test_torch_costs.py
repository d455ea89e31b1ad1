"""What must not cost a pass or a copy in PyTorch, and plans as parts of modules."""

import copy
import io

import fftune
import pytest

torch = pytest.importorskip("torch")

# Operators that only allocate or make a view.
FREE = "empty new_empty empty_strided detach view as_strided alias _conj _unsafe_view".split()


def operators(function):
    """Those of PyTorch that touch data. A dispatch mode would change the way that a call takes."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function()
    names = [it.name for it in profile.events() if it.name.startswith("aten::")]
    return [name[6:] for name in names if name[6:] not in FREE]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("rfft", torch.float32),
        ("rfft", torch.bfloat16),
        ("irfft2", torch.complex64),
        ("ihfft", torch.float64),
        ("hfft", torch.complex128),
        ("fft", torch.float16),
        ("dctn", torch.float32),
    ],
)
@pytest.mark.parametrize("view", ["plain", "conjugated", "expanded"])
def test_a_gradient_is_one_transform(device, launches, name, dtype, view):
    x = torch.randn(6, 10, dtype=dtype, device=device, requires_grad=True)
    result = getattr(fftune, name)(x)
    seed = torch.randn_like(result)
    seed = {"plain": seed, "conjugated": seed.conj(), "expanded": seed[0, 0].expand_as(seed)}[view]
    got = []
    assert operators(lambda: got.extend(torch.autograd.grad(result, x, seed))) == []
    assert len(launches) == 2
    wide = x.detach().cpu().to(torch.cdouble if dtype.is_complex else torch.double)
    jacobian = torch.func.vjp(getattr(torch.fft, name, fftune.dctn), wide)[1]
    (expected,) = jacobian(seed.cpu().to(torch.cdouble if seed.is_complex() else torch.double))
    tolerance = 8 * torch.finfo(dtype).eps * float(expected.abs().max())
    torch.testing.assert_close(got[0].cpu(), expected.to(dtype), rtol=0, atol=tolerance)


def test_conjugated_views_are_read_where_they_are(device):
    x, h, w = (it.conj() for it in torch.randn(3, 4, 8, dtype=torch.complex64, device=device))

    def function(x, h, w):
        options = {"load": "x * w + 1j", "operands": {"w": w}}
        return fftune.transform(x, "conv", axes=1, filters=h, **options)

    assert operators(lambda: function(x, h, w)) == []
    expected = function(x.resolve_conj(), h.resolve_conj(), w.resolve_conj())
    torch.testing.assert_close(function(x, h, w), expected)
    torch.testing.assert_close(fftune.dct(x), fftune.dct(x.resolve_conj()))
    expected = fftune.fft(x)
    torch.testing.assert_close(fftune.fft(x, out=x), expected)


@pytest.mark.parametrize(
    ("shape", "passes"), [((3, 4, 6), ["flip"]), ((1, 1025, 2049), ["copy_"] * 4)]
)
@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
def test_a_shift_is_one_pass(device, name, shape, passes):
    x = torch.randn(shape, device=device)
    function, theirs = getattr(fftune, name), getattr(torch.fft, name)
    used = operators(lambda: function(x, dim=(1, 2)))
    assert [it for it in used if it in ("flip", "copy_", "roll", "cat")] == passes
    assert torch.equal(function(x, dim=(1, 2)), theirs(x, (1, 2)))
    assert torch.equal(function(x.mT, (-1, 1)), theirs(x.mT, (-1, 1)))


def test_weights_from_inference_mode_serve_training(device):
    fftune.clear_cache()
    x = torch.randn(2, 9, device=device, requires_grad=True)
    result = fftune.rfft(x)
    with torch.inference_mode():
        (first,) = torch.autograd.grad(result, x, result.detach(), retain_graph=True)
    (second,) = torch.autograd.grad(result, x, result, create_graph=True)
    assert torch.equal(first, second) and second.requires_grad


class Filter(torch.nn.Module):
    def __init__(self, device):
        super().__init__()
        self.spectra = torch.nn.Parameter(torch.randn(2, 5, dtype=torch.complex64, device=device))
        example = torch.empty(2, 8, device=device)
        self.plan = fftune.plan(example, "rconv", axes=1, filters=self.spectra)

    def forward(self, x):
        return self.plan(x)


def reloaded(module):
    saved = io.BytesIO()
    torch.save(module, saved)
    return torch.load(io.BytesIO(saved.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, reloaded])
def test_a_copy_of_a_module_trains_its_own_filters(device, duplicate):
    module, x = Filter(device), torch.randn(2, 8, device=device)
    twin = duplicate(module)
    assert torch.equal(twin(x), module(x))
    twin(x).sum().backward()
    assert twin.spectra.grad is not None and module.spectra.grad is None


def test_an_empty_out_is_resized(device):
    x, out = torch.randn(3, 8, device=device), torch.empty(0, dtype=torch.cfloat, device=device)
    assert fftune.rfft(x, dim=0, out=out) is out
    torch.testing.assert_close(out, torch.fft.rfft(x, dim=0))
