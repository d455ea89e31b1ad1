"""More jobs of the same sorts as those of whole_jobs.py, and two of torchaudio's models."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, fft
from whole_jobs import C64, JOBS, PLANE, Job, job, sizes


@job
def spectral_gate() -> Job:
    clips, length, n = sizes((32, 2**19, 1024), (2, 1024, 64))

    def run(x: Tensor, window: Tensor, noise: Tensor) -> Tensor:
        spectra = torch.stft(x, n, window=window, return_complex=True)
        gain = torch.sigmoid(spectra.abs() / noise - 2)
        return torch.istft(spectra * gain, n, window=window, length=length)

    return run, [torch.randn(clips, length), torch.hann_window(n), 8 + torch.rand(n // 2 + 1, 1)]


@job
def coherence() -> Job:
    channels, length, n = sizes((64, 2**19, 1024), (2, 1024, 64))

    def run(x: Tensor, y: Tensor, window: Tensor) -> Tensor:
        p, q = (fft.rfft(it.unfold(-1, n, n // 2) * window) for it in (x, y))
        powers = (p.abs() ** 2).mean(1) * (q.abs() ** 2).mean(1)
        return (p * q.conj()).mean(1).abs() ** 2 / powers

    x = torch.randn(channels, length)
    return run, [x, x + torch.randn(channels, length), torch.hann_window(n)]


@job
def same_convolution() -> Job:
    rows, n, taps = sizes((8192, 7168, 1025), (3, 56, 9))

    def run(x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        full = fft.irfft(fft.rfft(x, n + taps - 1) * fft.rfft(kernel, n + taps - 1))
        return F.relu(full[:, taps // 2 : taps // 2 + n] + bias)

    return run, [torch.randn(rows, n), torch.randn(taps), torch.randn(rows, 1)]


@job
def autocorrelation() -> Job:
    rows, n = sizes((32768, 2048), (3, 32))

    def run(x: Tensor) -> Tensor:
        spectrum = fft.rfft(x - x.mean(-1, keepdim=True), 2 * n)
        lags = fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, :n]
        return lags / lags[:, :1]

    return run, [torch.randn(rows, n)]


@job
def wiener_filter() -> Job:
    images, n = sizes((128, 512), (2, 16))

    def run(blurred: Tensor, transfer: Tensor) -> Tensor:
        gain = transfer.conj() / (transfer.abs() ** 2 + 0.01)
        return fft.ifft2(fft.fft2(blurred) * gain).real.clamp(0, 1)

    return run, [torch.rand(images, n, n), torch.randn(n, n, dtype=C64)]


@job
def angular_spectrum() -> Job:
    depths, n = sizes((48, 512), (2, 16))

    def run(phase: Tensor, kz: Tensor, z: Tensor) -> Tensor:
        field = F.pad(torch.exp(1j * phase), (n // 2,) * 4)
        spectrum = fft.fftshift(fft.fft2(field), PLANE) * torch.exp(1j * kz * z)
        there = fft.ifft2(fft.ifftshift(spectrum, PLANE))
        return there[..., n // 2 : -n // 2, n // 2 : -n // 2].abs() ** 2

    return run, [torch.rand(depths, n, n), torch.rand(2 * n, 2 * n), torch.rand(depths, 1, 1)]


@job
def range_doppler() -> Job:
    frames, antennas, chirps, samples = sizes((32, 16, 128, 512), (2, 3, 8, 16))

    def run(cube: Tensor, fast: Tensor, slow: Tensor) -> Tensor:
        ranges = fft.fft(cube * fast)[..., : samples // 2]
        doppler = fft.fftshift(fft.fft(ranges * slow[:, None], dim=-2), -2)
        return 10 * torch.log10((doppler.abs() ** 2).sum(1))

    cube = torch.randn(frames, antennas, chirps, samples, dtype=C64)
    return run, [cube, torch.hann_window(samples), torch.hann_window(chirps)]


@job
def wavelet_power() -> Job:
    signals, scales, n = sizes((128, 64, 8192), (2, 3, 32))

    def run(x: Tensor, wavelets: Tensor) -> Tensor:
        return fft.ifft(fft.fft(x)[:, None] * wavelets).abs().square()

    return run, [torch.randn(signals, n), torch.rand(scales, n)]


@job
def poisson() -> Job:
    n = sizes(384, 12)
    k, half = fft.fftfreq(n, 1 / n), fft.rfftfreq(n, 1 / n)

    def run(charge: Tensor, k: Tensor, half: Tensor) -> Tensor:
        squares = k[:, None, None] ** 2 + k[:, None] ** 2 + half**2
        potential = fft.rfftn(charge) / squares.clamp(min=1)
        potential[0, 0, 0] = 0
        return fft.irfftn(potential, charge.shape)

    return run, [torch.randn(n, n, n), k, half]


@job
def global_filter_training() -> Job:
    batch, n, channels = sizes((128, 28, 384), (2, 6, 4))

    def run(x: Tensor, weights: Tensor) -> Tensor:
        spectrum = fft.rfft2(x, dim=(1, 2), norm="ortho") * torch.view_as_complex(weights)
        return x + fft.irfft2(spectrum, (n, n), dim=(1, 2), norm="ortho")

    x, weights = torch.randn(batch, n, n, channels), torch.randn(n, n // 2 + 1, channels, 2)
    return run, [x.requires_grad_(), weights.requires_grad_()]


@job
def two_corner_operator_training() -> Job:
    batch, channels, n, modes = sizes((32, 32, 192, 12), (2, 3, 12, 3))

    def run(x: Tensor, upper: Tensor, lower: Tensor) -> Tensor:
        spectrum = fft.rfft2(x)
        mixed = torch.zeros(batch, channels, n, n // 2 + 1, dtype=C64, device=x.device)
        for rows, weights in ((slice(modes), upper), (slice(-modes, None), lower)):
            corner = spectrum[:, :, rows, :modes]
            mixed[:, :, rows, :modes] = torch.einsum("bixy,ioxy->boxy", corner, weights)
        return fft.irfft2(mixed, (n, n))

    weights = [torch.randn(channels, channels, modes, modes, dtype=C64) for _ in range(2)]
    return run, [it.requires_grad_() for it in (torch.randn(batch, channels, n, n), *weights)]


@job
def hologram_training() -> Job:
    holograms, n = sizes((128, 512), (2, 16))

    def run(phase: Tensor, target: Tensor) -> Tensor:
        far = fft.fftshift(fft.fft2(torch.exp(1j * phase), norm="ortho"), PLANE)
        return F.mse_loss(far.abs() ** 2, target)

    phase = 2 * math.pi * torch.rand(holograms, n, n)
    return run, [phase.requires_grad_(), torch.rand(holograms, n, n)]


OTHERS = [name for name, make in JOBS.items() if make.__module__ == __name__]


@job
def mel_spectrogram() -> Job:
    from torchaudio.transforms import MelSpectrogram

    model = MelSpectrogram(n_fft=1024, hop_length=256, n_mels=80)
    return model, [torch.randn(*sizes((32, 2, 480000), (2, 2, 4000)))]


@job
def griffin_lim() -> Job:
    from torchaudio.transforms import GriffinLim, Spectrogram

    frames = {"n_fft": 1024, "hop_length": 256}
    powers = Spectrogram(**frames)(torch.randn(*sizes((32, 2**18), (2, 4096))))
    return GriffinLim(**frames, rand_init=False), [powers]


MODELS = ["mel_spectrogram", "griffin_lim"]
# Its 32 iterations magnify rounding errors, since each takes the phases of bins that are near zero.
TOLERANCES = {"griffin_lim": 5e-2}
