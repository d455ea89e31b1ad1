"""fftune beneath unchanged PyTorch code.

fftune.torch.enable()      # torch.fft, torch.stft and their gradients now run on fftune

Importing this registers fftune's operators, as loading an exported program needs.
"""

import fftune._libraries.torch_convolution
import fftune._libraries.torch_operator  # noqa: F401
from fftune.torch._switch import disable, enable

__all__ = ["disable", "enable"]
