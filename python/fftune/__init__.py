"""scipy.fft's functions on NumPy, PyTorch, CuPy and other arrays, with a tuner inside.

spectrum = fftune.rfft(x)             # in x's library, on x's device
scipy.fft.set_global_backend(fftune)  # or beneath code that calls SciPy
fftune.plan(x).tune()                 # finds the fastest plan here, for every later run
"""

from fftune._convolve import correlate, fftconvolve, oaconvolve
from fftune._helpers import fftfreq, fftshift, ifftshift, next_fast_len, prev_fast_len, rfftfreq
from fftune._native import __version__ as __version__
from fftune._plan import Plan, plan, transform
from fftune._planners import clear_cache
from fftune._scipy import __ua_domain__ as __ua_domain__
from fftune._scipy import __ua_function__ as __ua_function__
from fftune._sharding import keep_transposed
from fftune._short_time import istft, stft
from fftune._transforms import (
    dct,
    dctn,
    dst,
    dstn,
    fft,
    fft2,
    fftn,
    hfft,
    hfft2,
    hfftn,
    idct,
    idctn,
    idst,
    idstn,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    ihfft2,
    ihfftn,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)
from fftune._tuning import Tuning
from fftune._workers import get_workers, set_workers

__all__ = [
    "Plan",
    "Tuning",
    "clear_cache",
    "correlate",
    "dct",
    "dctn",
    "dst",
    "dstn",
    "fft",
    "fft2",
    "fftconvolve",
    "fftfreq",
    "fftn",
    "fftshift",
    "get_workers",
    "hfft",
    "hfft2",
    "hfftn",
    "idct",
    "idctn",
    "idst",
    "idstn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "istft",
    "keep_transposed",
    "next_fast_len",
    "oaconvolve",
    "plan",
    "prev_fast_len",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
    "set_workers",
    "stft",
    "transform",
]
