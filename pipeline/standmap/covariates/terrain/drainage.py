"""Where water goes.

Every array has a border of NaN one pixel wide, so that kernels walk flat indices without testing for edges.
Water leaves the DEM at its edges and at any pixel without a height.
"""

from math import isnan

import numpy as np

from standmap.compiled import inlined, kernel

# Freeman's (1991) exponent: flow to each lower neighbour goes with the slope to this power.
SPREAD = 1.1
# The fall given to level ground, in metres per pixel: too slight to reach the next float32 height.
TILT = 1e-10
NOWHERE = 8
# Neighbours clockwise from the one above. Opposite ones are four apart.
DOWN = (-1, -1, 0, 1, 1, 1, 0, -1)
ACROSS = (0, 1, 1, 1, 0, -1, -1, -1)


def neighbour_distances(steps: np.ndarray) -> np.ndarray:
    """Metres to the first four neighbours, and so to those opposite them."""
    down, across = np.array(DOWN[:4]), np.array(ACROSS[:4])
    east, north = (steps[..., [axis]] * across + steps[..., [axis + 2]] * down for axis in (0, 1))
    return np.ascontiguousarray(np.hypot(east, north), np.float32)


def _offsets(array: np.ndarray) -> np.ndarray:
    return np.array(DOWN) * array.shape[1] + np.array(ACROSS)


def draining_surface(heights: np.ndarray) -> np.ndarray:
    """Float64 heights with depressions filled, and level ground tilted towards its nearest way out.

    Float32 `heights` are filled in place.
    """
    queue = np.empty(heights.size, np.int32)
    _flood(
        heights.ravel(), _offsets(heights), np.isnan(heights).ravel(), np.empty(heights.size, np.int64), queue
    )
    surface = heights.astype(np.float64)
    _tilt(heights.ravel(), _offsets(heights), queue, np.zeros(heights.size, np.uint8), surface.ravel())
    return surface


@inlined
def _push(heap: np.ndarray, size: int, bits: int, pixel: int) -> None:
    """A float's bits, made to sort as the float does, share one integer with its pixel."""
    entry = (np.int64(bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | pixel
    while size and heap[(size - 1) >> 1] > entry:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = entry


@inlined
def _pop(heap: np.ndarray, size: int) -> int:
    """The lowest pixel, leaving `size` entries."""
    lowest, last, place = heap[0], heap[size], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1 + (heap[2 * place + 2] < heap[2 * place + 1])
        if heap[child] >= last:
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return lowest & 0x7FFFFFFF


@kernel
def _flood(
    heights: np.ndarray, offsets: np.ndarray, done: np.ndarray, heap: np.ndarray, queue: np.ndarray
) -> None:
    """Priority flood (Barnes et al. 2014). Pixels that are known to drain skip the heap (Zhou et al. 2016)."""
    bits, size = heights.view(np.int32), 0
    for pixel in range(len(heights)):
        if not done[pixel]:
            for offset in offsets:
                if isnan(heights[pixel + offset]):
                    done[pixel] = True
                    _push(heap, size, bits[pixel], pixel)
                    size += 1
                    break
    while size:
        size, head, tail, waiting = size - 1, 0, 1, 0
        queue[0] = _pop(heap, size)
        level = heights[queue[0]]
        while head < tail:
            pixel, head, waits = queue[head], head + 1, False
            height = heights[pixel]
            for offset in offsets:
                other = pixel + offset
                if not done[other]:
                    if heights[other] >= height or height == level:
                        heights[other] = max(heights[other], level)
                        done[other], queue[tail], tail = True, other, tail + 1
                    else:
                        waits = True
            queue[waiting] = pixel
            waiting += waits
        # A lower neighbour that is still left may have a lower way out, known once the flood has risen to here.
        for place in range(waiting):
            pixel, waits = queue[place], False
            for offset in offsets:
                waits |= not done[pixel + offset]
            if waits:
                _push(heap, size, bits[pixel], pixel)
                size += 1


@kernel
def _tilt(
    heights: np.ndarray, offsets: np.ndarray, queue: np.ndarray, state: np.ndarray, surface: np.ndarray
) -> None:
    stuck, reached, head, tail = 1, 2, 0, 0
    for pixel in range(len(heights)):
        if not isnan(heights[pixel]):
            level = True
            for offset in offsets:
                level &= heights[pixel + offset] >= heights[pixel]
            state[pixel] = stuck * level
    for pixel in range(len(heights)):
        if state[pixel] == stuck:
            for offset in offsets:
                if state[pixel + offset] == 0 and heights[pixel + offset] == heights[pixel]:
                    state[pixel + offset], queue[tail], tail = reached, pixel + offset, tail + 1
    while head < tail:
        pixel, head = queue[head], head + 1
        for side in range(8):
            other = pixel + offsets[side]
            if heights[other] == heights[pixel]:
                raised = surface[pixel] + TILT * (1.4 if side % 2 else 1.0)
                if state[other] == stuck:
                    state[other], queue[tail], tail, surface[other] = reached, other, tail + 1, raised
                surface[other] = min(surface[other], raised)


def catchment_areas(surface: np.ndarray, distances: np.ndarray, areas: np.ndarray, block: int) -> np.ndarray:
    """The area that drains through each pixel, its own included, by multiple flow directions.

    `distances` and `areas` hold one entry for each square of `block` pixels.
    """
    out = np.zeros(surface.shape, np.float32)
    _accumulate(surface.ravel(), _offsets(surface), distances, areas, block, out.ravel())
    return out


@kernel
def _accumulate(
    surface: np.ndarray,
    offsets: np.ndarray,
    distances: np.ndarray,
    areas: np.ndarray,
    block: int,
    out: np.ndarray,
) -> None:
    width = offsets[4]
    waiting, ready = np.zeros(len(surface), np.int8), np.empty(len(surface), np.int32)
    for offset in offsets:
        here, there, counts = (
            surface[width + 1 : -width - 1],
            surface[width + 1 + offset :],
            waiting[width + 1 :],
        )
        for pixel in range(len(here)):
            counts[pixel] += there[pixel] > here[pixel]
    weights, takers = np.empty(9, np.float32), np.empty(9, np.int64)
    for first in range(len(surface)):
        if isnan(surface[first]):
            out[first] = np.nan
        elif waiting[first] == 0:
            ready[0], count = first, 1
            while count:
                count -= 1
                pixel = ready[count]
                row, column = pixel // width // block, pixel % width // block
                out[pixel] += areas[row, column]
                waiting[pixel], lower, total = -1, 0, np.float32(0)
                for side in range(8):
                    drop = surface[pixel] - surface[pixel + offsets[side]]
                    weights[lower] = np.float32(drop) / distances[row, column, side % 4]
                    takers[lower] = pixel + offsets[side]
                    lower += drop > 0
                for place in range(lower):
                    weights[place] = weights[place] ** np.float32(SPREAD) + np.float32(1e-30)
                    total += weights[place]
                for place in range(lower):
                    other = takers[place]
                    out[other] += out[pixel] * (weights[place] / total)
                    waiting[other] -= 1
                    ready[count] = other
                    count += waiting[other] == 0


def stream_orders(
    surface: np.ndarray, distances: np.ndarray, block: int, *, uphill: bool = False
) -> np.ndarray:
    """Strahler orders along the steepest ways down or, for ridges, up. Pixels without a height get 0."""
    orders = np.zeros(surface.shape, np.uint8)
    _strahler(surface.ravel(), _offsets(surface), distances, block, -1.0 if uphill else 1.0, orders.ravel())
    return orders


@kernel
def _strahler(
    surface: np.ndarray,
    offsets: np.ndarray,
    distances: np.ndarray,
    block: int,
    sign: float,
    orders: np.ndarray,
) -> None:
    width, size = offsets[4], len(surface)
    ways, waiting, met = np.empty(size, np.uint8), np.zeros(size, np.int8), np.zeros(size, np.bool_)
    for row in range(1, size // width - 1):
        for column in range(1, width - 1):
            pixel, steepest, way = row * width + column, 0.0, NOWHERE
            lengths = distances[row // block, column // block]
            for side in range(8):
                slope = sign * (surface[pixel] - surface[pixel + offsets[side]]) / lengths[side % 4]
                # The margin settles ties by direction, not by the rounding of distances.
                steeper = slope > steepest * 1.00001
                steepest, way = slope if steeper else steepest, side if steeper else way
            ways[pixel] = way
            if way != NOWHERE:
                waiting[pixel + offsets[way]] += 1
    for first in range(size):
        pixel = first
        while waiting[pixel] == 0 and not isnan(surface[pixel]):
            waiting[pixel], orders[pixel] = -1, max(orders[pixel] + met[pixel], 1)
            if ways[pixel] != NOWHERE:
                other = pixel + offsets[ways[pixel]]
                if orders[pixel] >= orders[other]:
                    met[other], orders[other] = orders[pixel] == orders[other], orders[pixel]
                waiting[other] -= 1
                pixel = other
