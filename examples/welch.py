"""Welch's estimate of a power spectrum, in one trip through the signal.

The frames are a view of the samples, which stay 16-bit integers. The transform applies the window
as it loads them, and adds up the squared magnitudes as it stores.
"""

import fftune
import numpy as np
import scipy.signal

RATE, FRAME = 48_000, 1024

time = np.arange(5 * RATE) / RATE
noise = np.random.default_rng(0).normal(0, 3000, (2, len(time)))
samples = (noise + 500 * np.sin(2 * np.pi * np.array([[3000], [7500]]) * time)).astype(np.int16)

window = scipy.signal.get_window("hann", FRAME).astype(np.float32)
frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME, axis=-1)[:, :: FRAME // 2]
# All bins but the first and the last stand for a negative frequency too.
weights = np.full(FRAME // 2 + 1, 2 / (RATE * np.sum(window**2) * frames.shape[1]), np.float32)
weights[[0, -1]] /= 2

density = fftune.transform(
    frames,
    axes=-1,
    precision="f32",
    load="x * window",
    store="abs2(x) * weights",
    sum=1,
    operands={"window": window, "weights": weights},
)

frequencies, expected = scipy.signal.welch(samples, RATE, window, detrend=False)
np.testing.assert_allclose(density, expected, rtol=1e-4)
print("the tones are at", frequencies[density.argmax(axis=-1)], "Hz")
