"""Lengths that stay symbols under torch.compile and torch.export, and programs that are saved."""

import subprocess
import sys

import fftune
import pytest

torch = pytest.importorskip("torch")


def noise(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=dtype, generator=generator)


def derivative(x, _):
    n = x.shape[-1]
    return fftune.ifft(fftune.fft(x) * 1j * fftune.fftfreq(n, 1 / n, xp=torch)).real


def smoothed(x, _):
    n = x.shape[-1]
    return fftune.irfft(fftune.rfft(x) / (1 + fftune.rfftfreq(n, 0.5, xp=torch)), n)


def short_time(x, _):
    window = torch.hann_window(8, dtype=x.dtype)
    return fftune.istft(2 * fftune.stft(x, 8, window=window), 8, window=window)


# Each takes rows of a signal, and one row of taps.
FUNCTIONS = {
    "padded": lambda x, _: fftune.irfft2(fftune.rfft(x, 2 * x.shape[-1], norm="ortho") ** 2),
    "cosines": lambda x, _: fftune.fftshift(fftune.dctn(x, s=(x.shape[0], x.shape[1] + 1))),
    "fftfreq": derivative,
    "rfftfreq": smoothed,
    "short_time": short_time,
    "full": lambda x, taps: fftune.fftconvolve(x, taps),
    "same": lambda x, taps: fftune.fftconvolve(x, 1j * taps, "same", axes=1).abs(),
    "valid": lambda x, taps: fftune.fftconvolve(taps, x, "valid", axes=1),
    "correlate": lambda x, taps: fftune.correlate(x, taps),
}
SIZES = [(3, 24, 5), (4, 37, 7), (7, 200, 12)]


def inputs(rows, length, taps):
    return noise(rows, length).requires_grad_(), noise(1, taps).requires_grad_()


def check(traced, function):
    for sizes in SIZES:
        given = inputs(*sizes)
        results = [each(*given) for each in (traced, function)]
        torch.testing.assert_close(*results)
        gradients = [
            torch.autograd.grad(it.sin().sum(), given, allow_unused=True) for it in results
        ]
        torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_compilation_serves_every_length(name):
    torch.compiler.reset()
    compiled = torch.compile(FUNCTIONS[name], dynamic=True, fullgraph=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        check(compiled, FUNCTIONS[name])


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, taps):
        return self.function(x, taps)


def exported(function, strict=False):
    rows, length = torch.export.Dim("rows", min=2), torch.export.Dim("length", min=20)
    shapes = {0: rows, 1: length}, {1: torch.export.Dim("taps", min=2, max=16)}
    return torch.export.export(
        Module(function), inputs(*SIZES[0]), dynamic_shapes=shapes, strict=strict
    )


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("strict", [False, True])
def test_one_export_serves_every_length(name, strict):
    check(exported(FUNCTIONS[name], strict).module(), FUNCTIONS[name])


def test_a_saved_program_loads_in_a_new_process(tmp_path):
    def function(x, taps):
        return derivative(fftune.fftconvolve(x, taps), None)

    torch.export.save(exported(function), tmp_path / "program.pt2")
    given = [it.detach() for it in inputs(*SIZES[1])]
    torch.save([given, function(*given)], tmp_path / "case.pt")
    script = """if True:
        import torch, fftune.torch
        given, expected = torch.load("case.pt")
        torch.testing.assert_close(torch.export.load("program.pt2").module()(*given), expected)"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize("mode", ["full", "valid"])
def test_the_operator_of_symbolic_convolutions(mode):
    import fftune.torch  # noqa: F401

    both = [noise(*it, dtype=torch.complex128).requires_grad_() for it in [(4, 1, 3), (2, 2, 2)]]

    def function(*both):
        return torch.ops.fftune.convolve(*both, mode, [0, 2])

    torch.library.opcheck(torch.ops.fftune.convolve.default, (*both, mode, [0, 2]))
    assert torch.autograd.gradcheck(function, both, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, both, check_fwd_over_rev=True, fast_mode=True)
    batch = torch.stack([both[1], 2 * both[1]], -1)
    expected = torch.stack([function(both[0], it) for it in batch.unbind(-1)])
    torch.testing.assert_close(torch.vmap(function, (None, -1))(both[0], batch), expected)
