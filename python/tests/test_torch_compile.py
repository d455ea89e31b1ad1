"""The back end of torch.compile. Most cases leave out Inductor, whose C++ compiles slowly."""

import os
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")

import torch.nn.functional as F  # noqa: E402
from fftune.torch._compile import costs  # noqa: E402
from random_programs import Program, WithoutInductor, assert_close, assert_same  # noqa: E402
from torch import fft  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:fftune left a transform")
VIEWS = {"view", "reshape", "permute", "slice", "select", "expand", "unsqueeze", "alias"}
WINDOW = torch.hann_window(16) + 0.1


@pytest.fixture(autouse=True)
def _afresh():
    torch.compiler.reset()
    torch.manual_seed(1)


@pytest.fixture(params=["host", "gpu"])
def device(request):
    if request.param == "gpu" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return "cpu" if request.param == "host" else "cuda"


def real(*shape):
    return torch.randn(shape)


def complex_(*shape):
    return torch.randn(shape, dtype=torch.complex64)


@pytest.mark.parametrize("seed", range(120))
def test_random_programs(seed, device, monkeypatch):
    # Arrays this small are fused wherever they can be, unless launches are free.
    monkeypatch.setattr(costs, "LAUNCH", costs.LAUNCH * (seed % 2))
    monkeypatch.setattr(costs, "_FOR_EACH_TURN", 0)
    program = Program(seed, device)
    assert_same(program, WithoutInductor().traced(program), program.inputs, strides=True)


# The last two have tables, which become constants.
@pytest.mark.parametrize("seed", [0, 1, 1016, 1027])
def test_random_programs_with_inductor(seed, device, monkeypatch):
    monkeypatch.setattr(costs, "LAUNCH", costs.LAUNCH * (seed % 2))
    monkeypatch.setattr(costs, "_FOR_EACH_TURN", 0)
    program = Program(seed, device)
    compiled = torch.compile(lambda *inputs: program(*inputs), backend="fftune", fullgraph=True)
    assert_same(program, compiled, program.inputs, strides=True)


def centred(transform, x):
    return fft.fftshift(transform(fft.ifftshift(x, (-2, -1))), (-2, -1))


def without_mean(x):
    spectrum = fft.rfft2(x)
    spectrum[0, 0] = 0
    return fft.irfft2(spectrum)


# Each is one call for each of its kinds, and nothing else but views and tables.
FUSED = {
    "frames and a sum": (
        lambda x: fft.rfft(x.unfold(-1, 16, 4) * WINDOW).abs().square().mean(1),
        [real(3, 64)],
        ["r2c"],
    ),
    "a cast and a pair": (
        lambda x, h: fft.irfft(fft.rfft(x.float()) * h.conj()).half(),
        [real(3, 16).bfloat16(), complex_(9)],
        ["rconv"],
    ),
    "shifts of odd lengths": (
        lambda x, maps: (maps.conj() * centred(fft.ifft2, centred(fft.fft2, maps * x) ** 2)).sum(0),
        [complex_(5, 7), complex_(3, 5, 7)],
        ["conv"],
    ),
    "pads and a crop in the middle": (
        lambda x, h: fft.irfft(fft.rfft(x, 24) * h)[:, 4:20].relu(),
        [real(64, 16), complex_(13)],
        ["rconv"],
    ),
    "parts": (
        lambda x: torch.view_as_real(fft.rfft(x)).square().sum(-1).view(2, 3, 9).log1p(),
        [real(6, 16)],
        ["r2c"],
    ),
    "frames of a reshaped batch": (
        lambda x: fft.rfft(x.flatten(0, 1).unfold(-1, 16, 4) * WINDOW).view(2, 3, 5, 9).abs(),
        [real(2, 3, 34)],
        ["r2c"],
    ),
    "an assignment": (without_mean, [real(6, 8)], ["rconv"]),
    "the inverse first": (lambda x: fft.fft(fft.ifft(x).abs() * 1j), [complex_(3, 8)], ["conv"]),
    "the gradient of r2c": (fft.rfft2, [real(2, 6, 8).requires_grad_()], ["r2c", "c2r"]),
    "the gradient of c2r": (fft.irfft, [complex_(2, 9).requires_grad_()], ["c2r", "r2c"]),
    "the gradient of a spectrogram": (
        lambda x: torch.stft(x, 16, window=WINDOW, center=False, return_complex=True).abs(),
        [real(2, 64).requires_grad_()],
        ["r2c", "rconv"],
    ),
}


@pytest.mark.parametrize("name", FUSED)
def test_what_is_fused(name):
    (function, inputs, kinds), way = FUSED[name], WithoutInductor()
    assert_same(function, way.compiled(function, fullgraph=True), inputs)
    assert [line.split()[0] for line in way.report] == kinds
    assert set(way.operators()) - VIEWS - {"_steps", "_turns"} == {"transform"}


def test_a_costly_part_that_items_share_is_computed_once():
    way, phase = WithoutInductor(), torch.empty(4096)
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        way.traced(lambda x, phase: fft.fft(x) * torch.exp(1j * phase))(real(8192, 4096), phase)
    assert len(way.report) == 2 and "store: x * a\n" in way.report[1]


def test_two_corners_of_a_spectrum_store_only_their_columns():
    def function(x, weights):
        spectrum = fft.rfft2(x)
        return spectrum[:, :3, :3] @ weights + spectrum[:, -3:, :3] @ weights

    way = WithoutInductor()
    with torch._subclasses.FakeTensorMode():
        way.traced(function)(real(1024, 128, 128), complex_(3, 3))
    assert way.report[0].startswith("r2c of 128x128, giving (1024, 128, 3)")
    assert_same(function, way.traced(function), [real(2, 8, 16).requires_grad_(), complex_(3, 3)])


@pytest.mark.parametrize(("samples", "extent"), [(1323000, 2048), (480000, 400), (65536, 512)])
def test_frames_are_read_from_their_signal(samples, extent):
    def function(x, window):
        return torch.stft(x, extent, window=window, return_complex=True).abs().pow(2)

    way = WithoutInductor()
    with torch._subclasses.FakeTensorMode():
        way.traced(function)(real(16, samples), real(extent))
    assert "unfold" in way.report[0]


def mixed_modes(x, weights):
    low = fft.rfft2(x)[..., 1:4, 1:3]
    return fft.irfft2(F.pad(torch.einsum("bixy,ioxy->boxy", low, weights), (1, 0)), (6, 8))


def test_views_and_tables_take_no_calls(device):
    inputs = [it.to(device).requires_grad_() for it in (real(2, 3, 6, 8), complex_(3, 3, 3, 2))]
    compiled = torch.compile(mixed_modes, backend="fftune")
    for _ in range(3):
        assert_same(mixed_modes, compiled, inputs)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        compiled(*inputs).sum().backward()
    called = {event.name for event in profile.events()}
    assert "fftune::_run" in called and not called & {"fftune::_steps", "aten::unsqueeze"}


def test_a_gradient_can_arrive_conjugated(device):
    def function(x, weights):
        return (fft.fft(x) @ weights).mT[1:].clone()

    inputs = [it.to(device).requires_grad_() for it in (complex_(3, 4), complex_(4, 5))]
    seed = complex_(3, 4).to(device).mT.conj()
    runs = (torch.compile(function, backend="fftune"), function)
    got, wanted = (torch.autograd.grad(run(*inputs), inputs, seed) for run in runs)
    for ours, theirs in zip(got, wanted, strict=True):
        assert_close(ours, theirs)


def test_a_saved_operand_is_not_overwritten_while_its_view_is_needed(device):
    def function(x, weights):
        # Inductor computes the gradient of `erf` in the memory of the saved `gain`.
        gain = weights @ weights
        return fft.rfft(x.view(3, 4, 4) * gain), torch.erf(gain)

    inputs = [it.to(device).requires_grad_() for it in (real(3, 16), real(4, 4))]
    assert_same(function, torch.compile(function, backend="fftune"), inputs)


def test_equal_kernels_run_once_unless_they_are_outputs():
    def function(x):
        return fft.fft(x).angle() + fft.fft(x).angle(), fft.irfft(x), fft.irfft(x)

    way, x = WithoutInductor(), complex_(2, 5)
    assert_same(function, compiled := way.traced(function), [x])
    _, first, second = compiled(x)
    assert first.data_ptr() != second.data_ptr()
    assert len(set(way.report)) == len(way.report) - 1


def test_limits_of_expressions_split_the_work():
    def function(x, *factors):
        for factor in factors:
            x = (x * factor + 0.5).sin().cos()
        for _ in range(9):
            x = x * x.cos()
        return fft.rfft(x)

    inputs = [real(8) for _ in range(24)]
    assert_same(function, WithoutInductor().traced(function), inputs)


def test_double_precision_before_a_single_transform_stays_double():
    def function(x, phase):
        return fft.fft(x * torch.exp(1j * phase).to(torch.complex64))

    inputs = [complex_(2, 8), 1e9 * torch.rand(8, dtype=torch.float64)]
    assert_same(function, WithoutInductor().traced(function), inputs)


def test_zeros_of_padding_still_meet_nan():
    def function(x, weights):
        return fft.fft(F.pad(x, (0, 2)) * weights)

    weights = torch.tensor([1, 1, 1, torch.nan])
    assert WithoutInductor().traced(function)(real(2), weights).isnan().all()


def test_outputs_keep_their_aliases_and_strides():
    def function(x):
        y, z = fft.irfft(x), fft.ifft(x)
        return y[:, :4], y[:, 2:], z.real, fft.fft(x)[1].as_strided((2,), (3,), 1)

    x = complex_(3, 9)
    got, wanted = WithoutInductor().compiled(function)(x), function(x)
    for ours, theirs in zip(got, wanted, strict=True):
        assert_close(ours, theirs)
        assert (ours.stride(), ours.storage_offset()) == (theirs.stride(), theirs.storage_offset())
    got[0].zero_()
    assert not got[1][:, :2].any()


@pytest.mark.parametrize("state_is_trained", [False, True])
def test_an_input_that_is_written_later_is_read_in_time(state_is_trained):
    def function(x, state):
        result = fft.rfft(x + 2 * state).abs()
        state.add_(1)
        return result

    x, start, outcomes = real(2, 8).requires_grad_(), real(8), []
    for run in (WithoutInductor().compiled(function), function):
        state = start.clone().requires_grad_(state_is_trained).clone()
        result = run(x, state)
        outcomes.append((result, state, *torch.autograd.grad(result.sum(), x)))
    for ours, theirs in zip(*outcomes, strict=True):
        assert_close(ours.detach(), theirs.detach())


def test_dynamic_shapes_stay_fused_in_one_graph():
    def function(x, kernel):
        n = x.shape[-1]
        y = fft.irfft(fft.rfft(x, 2 * n) * fft.rfft(kernel, 2 * n), 2 * n)[..., :n]
        return y.square().mean(0)

    way = WithoutInductor()
    compiled = way.compiled(function, dynamic=True, fullgraph=True)
    for rows, n in ((3, 10), (5, 17), (4, 32)):
        assert_same(function, compiled, [real(rows, n).requires_grad_(), real(n)])
    assert len(way.graphs) == 2 and any(line.startswith("rconv") for line in way.report)


def test_a_transform_that_is_left_says_so():
    x = complex_(*[2] * 9)
    with pytest.warns(RuntimeWarning, match="fftune left a transform"):
        assert_close(WithoutInductor().traced(lambda x: fft.fft(x))(x), fft.fft(x))


PROGRAM = """
import torch
power = lambda x: torch.fft.rfft(x).abs() ** 2
torch.compile(power, backend="fftune", options={"explain": True})(torch.ones(3, 8))
"""


def test_it_needs_no_import_and_explains_and_logs_its_problems(tmp_path):
    environment = os.environ | {"FFTUNE_LOG_PROBLEMS": str(tmp_path / "log")}
    command = [sys.executable, "-c", PROGRAM]
    errors = subprocess.run(command, env=environment, check=True, capture_output=True).stderr
    assert b"fftune: r2c of 8, giving (3, 5)\n    store: abs(x) ** 2\n" in errors
    assert "store=abs(x)**2" in (tmp_path / "log").read_text()
