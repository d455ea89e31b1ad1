"""fftune beneath unchanged PyTorch code.

Importing this registers `torch.ops.fftune.transform`, as loading an exported program needs.
"""

import fftune._libraries.torch_operator  # noqa: F401
