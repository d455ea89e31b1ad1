"""Convolution as sums of products. Unlike a transform, it keeps a NaN in its place."""

from fftune._libraries import Array, Library, cut
from fftune._operation import Windows, replaced
from fftune._sharding import check_whole


def convolved(library: Library, data: Array, kernel: Array, windows: Windows) -> Array:
    """These windows of the full convolution. The arrays broadcast along the other axes."""
    if not windows:
        return data * kernel
    axis, (start, end) = next(iter(windows.items()))
    for each in (data, kernel):
        check_whole(library, each, (axis,), "summed directly")
    others = {other: window for other, window in windows.items() if other != axis}
    if data.shape[axis] < kernel.shape[axis]:
        data, kernel = kernel, data
    # Each turn of the loop is a call from Python, so it runs over whichever are fewer.
    along_axis = _by_points if end - start < kernel.shape[axis] else _by_taps
    return along_axis(library, data, kernel, axis, range(start, end), others)


def _by_points(
    library: Library, data: Array, kernel: Array, axis: int, points: range, others: Windows
) -> Array:
    taps, flipped, sums = kernel.shape[axis], library.flipped(kernel, (axis,)), []
    for point in points:
        shift = point - taps + 1
        start, end = max(0, shift), min(data.shape[axis], point + 1)
        facing = cut(flipped, axis, start - shift, end - shift)
        terms = convolved(library, cut(data, axis, start, end), facing, others)
        sums.append(library.xp.sum(terms, axis=axis, keepdims=True))
    return library.joined(sums, axis)


def _by_taps(
    library: Library, data: Array, kernel: Array, axis: int, points: range, others: Windows
) -> Array:
    xp, total = library.xp, None
    for tap in range(kernel.shape[axis]):
        # The data is not padded, because zero times infinity would be a NaN.
        shift = points.start - tap
        start, end = max(0, -shift), min(len(points), data.shape[axis] - shift)
        reached = cut(data, axis, start + shift, end + shift)
        terms = convolved(library, reached, cut(kernel, axis, tap, tap + 1), others)
        if total is None:
            shape = replaced(terms.shape, (axis,), (len(points),))
            total = xp.broadcast_to(xp.zeros_like(cut(terms, axis, 0, 1)), shape)
        before, after = cut(total, axis, 0, start), cut(total, axis, end, len(points))
        total = library.joined([before, cut(total, axis, start, end) + terms, after], axis)
    return total
