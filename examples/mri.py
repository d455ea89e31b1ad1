"""Reconstructs an image from half of the k-space of eight coils, by conjugate gradients.

Each step applies the normal operator: weigh the image by each coil's map, transform, mask,
transform back, weigh by the conjugate maps and add the coils up. All of that is one plan.
"""

import fftune
import numpy as np

SIZE, COILS, STEPS = 96, 8, 30
PLANE = (-2, -1)

side = np.linspace(-1, 1, SIZE)
place = side + 1j * side[:, None]
image = ((abs(place) < 0.8) - 0.5 * (abs(place - 0.3) < 0.2)).astype(np.complex64)
from_coils = place - 1.2 * np.exp(2j * np.pi * np.arange(COILS) / COILS)[:, None, None]
maps = (1 / from_coils**2 / np.linalg.norm(from_coils**-2, axis=0)).astype(np.complex64)
# Every other row, in the order that a transform gives them.
mask = (np.arange(SIZE) % 2 == 0)[:, None]

# The one image broadcasts against the maps, so this is a transform for each coil.
measured = fftune.transform(
    image, axes=PLANE, load="x * maps", store="x * mask", operands={"maps": maps, "mask": mask}
)
normal = fftune.plan(
    image,
    "conv",
    axes=PLANE,
    load="x * maps",
    spectrum="x * mask",
    store="x * conj(maps)",
    sum=0,
    operands={"maps": maps, "mask": mask},
)

residual = fftune.transform(
    measured, axes=PLANE, inverse=True, store="x * conj(maps)", sum=0, operands={"maps": maps}
)
estimate, direction, power = np.zeros_like(image), residual, np.vdot(residual, residual)
for _ in range(STEPS):
    applied = normal(direction)
    step = power / np.vdot(direction, applied)
    estimate, residual = estimate + step * direction, residual - step * applied
    power, last_power = np.vdot(residual, residual), power
    direction = residual + power / last_power * direction

error = np.linalg.norm(estimate - image) / np.linalg.norm(image)
print(f"the image is off by {error:.1e} after {STEPS} steps")
assert error < 1e-3
