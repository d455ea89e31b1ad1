"""Gradients, torch.compile, and PyTorch's special tensors."""

import subprocess
import sys

import fftune
import pytest

torch = pytest.importorskip("torch")
REAL, COMPLEX = torch.float64, torch.complex128


def leaf(shape, dtype):
    generator = torch.Generator().manual_seed(len(shape))
    return torch.randn(shape, dtype=dtype, generator=generator, requires_grad=True)


def check_gradients(function, *inputs):
    batched = {"check_batched_grad": True, "check_batched_forward_grad": True}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **batched)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn", "hfftn", "ihfftn"])
@pytest.mark.parametrize("s", [(4, 5), (2, 6), (3, 1)])
def test_fourier_gradients(name, s):
    x = leaf((3, 2, 3), REAL if name in ("rfftn", "ihfftn") else COMPLEX)
    check_gradients(lambda x: getattr(fftune, name)(x, s, (2, 0), "ortho"), x)


@pytest.mark.parametrize("name", ["fft", "irfft", "dct"])
@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
def test_gradients_through_promotion(name, dtype):
    check_gradients(getattr(fftune, name), leaf((2, 4), dtype))


@pytest.mark.parametrize("name", ["dctn", "idctn", "dstn", "idstn"])
@pytest.mark.parametrize("type", [1, 2, 3, 4])
@pytest.mark.parametrize("orthogonalize", [False, True])
def test_cosine_and_sine_gradients(name, type, orthogonalize):
    function = getattr(fftune, name)
    check_gradients(
        lambda x: function(x, type, (4, 3), orthogonalize=orthogonalize), leaf((3, 4), REAL)
    )


@pytest.mark.parametrize("kind", ["c2c", "r2c", "c2r", "dct1", "dct2", "dst3"])
def test_gradients_through_shifts_and_extents(kind):
    x = leaf((3, 3), COMPLEX if kind[0] == "c" else REAL)
    check_gradients(fftune.plan(x, kind, s=(5, 6), oextent=(4, 3), ishift=True, oshift=True), x)


@pytest.mark.parametrize("kind", ["c2c", "r2c", "c2r", "dct1", "dst3"])
def test_gradients_through_a_centred_crop(kind):
    x = leaf((6, 5), COMPLEX if kind[0] == "c" else REAL)
    check_gradients(fftune.plan(x, kind, s=(3, 4), ishift=True), x)


@pytest.mark.parametrize("leading", [(2, 1), (1, 3), (3,), (1, 1, 1)])
def test_gradients_of_filters_that_broadcast(leading):
    x, filters = leaf((2, 4, 3), REAL), leaf((*leading, 3), COMPLEX)
    check_gradients(fftune.plan(x, "rconv", axes=1, filters=filters), x, filters)


@pytest.mark.parametrize(("data", "spectra"), [((0, 4), (0, 3)), ((0, 4), (3,)), ((2, 0), (2, 3))])
def test_gradients_of_empty_arrays(data, spectra):
    inputs = leaf(data, REAL), leaf(spectra, COMPLEX)
    total = fftune.plan(inputs[0], "rconv", axes=1, s=4)(*inputs).sum()
    torch.testing.assert_close(torch.autograd.grad(total, inputs), [0 * it for it in inputs])


@pytest.mark.parametrize("kind", ["conv", "rconv"])
@pytest.mark.parametrize("filter_type", [REAL, COMPLEX])
@pytest.mark.parametrize("correlate", [False, True])
def test_gradients_of_data_and_filters(kind, filter_type, correlate):
    x = leaf((3, 3, 2), REAL if kind == "rconv" else COMPLEX)
    filters = leaf((2, 3 if kind == "rconv" else 4, 3), filter_type)
    options = {"axes": (2, 0), "s": (3, 4), "oextent": (2, 4), "oshift": True, "scale": 0.3}
    check_gradients(fftune.plan(x, kind, filters=2, correlate=correlate, **options), x, filters)


@pytest.mark.parametrize("name", ["fftconvolve", "correlate"])
@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
def test_convolution_gradients(name, dtype):
    def function(x, kernel):
        return getattr(fftune, name)(x, kernel, "same", axes=-1)

    check_gradients(function, leaf((2, 2, 5), REAL), leaf((2, 1, 4), dtype))


class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "fftune":
            self.operator, self.args = operator, args
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "function",
    [fftune.rfft, fftune.ifft2, fftune.hfft, fftune.dct, lambda x: fftune.fftconvolve(x, x)],
)
def test_opcheck(function):
    with Recorder() as recorded:
        function(leaf((3, 4), REAL))
    args = [it.detach().requires_grad_() if torch.is_tensor(it) else it for it in recorded.args]
    assert set(torch.library.opcheck(recorded.operator, tuple(args)).values()) == {"SUCCESS"}


def model(x, kernel):
    spectrum = fftune.rfft(x, n=2 * x.shape[-1], norm="ortho")
    smooth = fftune.irfft(spectrum * spectrum)
    return fftune.dctn(fftune.fftconvolve(smooth, kernel, "same", axes=1), axes=[0, 1]).sin()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", id="gpu")])
def test_compiles_to_one_graph(dynamic, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for rows in (3, 5):
        inputs = leaf((rows, 6), REAL).to(device), leaf((1, 4), REAL).to(device)
        results = [each(*inputs) for each in (compiled, model)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*(torch.autograd.grad(it.sum(), inputs) for it in results))


def test_the_first_call_can_be_under_inductor():
    script = """if True:
        import fftune, torch
        x = torch.randn(2, 8)
        compiled = torch.compile(lambda x: fftune.irfft(fftune.rfft(x)), fullgraph=True)
        torch.testing.assert_close(compiled(x), x)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_plan_compiles():
    x, filters = leaf((4, 6), REAL), leaf((2, 4), COMPLEX)
    plan = fftune.plan(x, "rconv", axes=1, filters=2)
    compiled = torch.compile(lambda *both: plan(*both), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x, filters), plan(x, filters))


def test_out_and_a_complex_correlation_compile():
    x, out = leaf((4, 6), COMPLEX).detach(), torch.zeros(4, 6, dtype=COMPLEX)
    plan = fftune.plan(x, axes=1)

    def function(x, out):
        return plan(fftune.correlate(x, x, "same"), out=out)

    torch.compile(function, fullgraph=True, backend="aot_eager")(x, out)
    torch.testing.assert_close(out, torch.fft.fft(fftune.correlate(x, x, "same")))


def test_lazy_views_and_meta_tensors():
    x = leaf((3, 8), COMPLEX).detach()
    torch.testing.assert_close(fftune.fft(x.conj()), torch.fft.fft(x.conj()))
    torch.testing.assert_close(fftune.rfft(x.conj().imag), torch.fft.rfft(-x.imag))
    assert not fftune.fft(torch._efficientzerotensor(8, dtype=COMPLEX)).any()
    assert fftune.rfft(torch.empty(3, 8, device="meta")).shape == (3, 5)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_half_types():
    x = leaf((3, 8), torch.bfloat16)
    spectrum = fftune.rfft(x)
    torch.testing.assert_close(spectrum, torch.fft.rfft(x.float()))
    assert torch.autograd.grad(spectrum.abs().sum(), x)[0].dtype == torch.bfloat16
    half = spectrum.detach().to(torch.complex32)
    result = fftune.plan(half, axes=1, precision="f16")(half)
    assert result.dtype == torch.complex32
    expected = torch.fft.fft(half.to(torch.complex64))
    torch.testing.assert_close(result.to(torch.complex64), expected, rtol=2e-3, atol=2e-3)


def test_quarter_precision_is_widened():
    x = torch.arange(8.0).to(torch.float8_e4m3fn)
    torch.testing.assert_close(fftune.rfft(x), torch.fft.rfft(x.float()))


def test_writing_a_saved_tensor_is_noticed():
    x, out = leaf((8,), COMPLEX), torch.ones(8, dtype=COMPLEX)
    product = (x * out).abs().sum()
    fftune.plan(out)(x.detach(), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
