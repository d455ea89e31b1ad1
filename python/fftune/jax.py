"""Importing this registers fftune's handler with XLA, as running an exported program needs."""

import fftune._libraries.jax_call  # noqa: F401
