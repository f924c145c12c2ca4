"""Ground that drains: a tree of streams is laid out first, and hillsides rise from it until they meet."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from standmap.compiled import kernel
from standmap.simulation.noise import Noise

_SPACING = 600.0  # metres between the network's nodes
_BORDER = 6  # nodes beyond each side of the landscape
_OUTLET_HEIGHT = 700.0


class Ground(NamedTuple):
    """The terrain at some points, in metres."""

    elevation: np.ndarray
    to_stream: np.ndarray  # distance to the nearest bank; negative in the water


class Terrain:
    """The terrain of a square, with x east and y south of its corner. It holds 80 bytes per 36 ha."""

    def __init__(self, noise: Noise, size: float) -> None:
        self._noise = noise
        count = int(size / _SPACING) + 2 * _BORDER + 1
        row, column = np.indices((count, count), np.int32)
        x = (column + 0.3 * (2 * noise.uniform("node x", column, row) - 1)) * _SPACING
        y = (row + 0.3 * (2 * noise.uniform("node y", column, row) - 1)) * _SPACING

        # Rivers climb gently along the zero lines of smooth fields, and their tributaries steeply between.
        lanes = [np.abs(noise.smooth(f"lanes {lane}", x, y, scale=16_000, octaves=2)) for lane in range(2)]
        gradient = 0.0008 + 0.07 * np.minimum(np.minimum(*lanes), 1) ** 1.5
        gradient *= 0.3 + 1.4 * noise.uniform("gradient", column, row)
        climb, downstream = _cheapest_ways_down(x, y, gradient)
        catchment = _count_upstream(downstream, np.argsort(-climb))

        # Beds steepen towards their heads; floodplains and water widen with the catchment.
        bed = _OUTLET_HEIGHT + climb + 55 / np.sqrt(catchment)
        plain = np.minimum(5 * np.sqrt(catchment), 120)
        water = np.clip(2.5 * np.sqrt(catchment) - 10, 0, 60)
        start = np.column_stack([x.ravel(), y.ravel(), bed])
        reach = start[downstream] - start
        inverse_square = 1 / np.maximum(reach[:, 0] ** 2 + reach[:, 1] ** 2, 1)
        self._reaches = np.column_stack([start, reach, inverse_square, plain, water]).reshape(
            count, count, -1
        )

    def at(self, x: np.ndarray, y: np.ndarray) -> Ground:
        """The ground at these points. Beyond the network, some 2 km outside the square, it stops changing."""
        smooth = self._noise.smooth
        # Bending space makes straight reaches meander, and keeps them draining.
        bent_x = x + _BORDER * _SPACING + 60 * smooth("bend x", x, y, scale=1100, octaves=3)
        bent_y = y + _BORDER * _SPACING + 60 * smooth("bend y", x, y, scale=1100, octaves=3)
        steepness = 0.19 * np.exp(0.25 * smooth("steepness", x, y, scale=7000))
        found = _hillsides(bent_x.ravel(), bent_y.ravel(), steepness.ravel(), self._reaches)
        elevation, to_stream = found.reshape(2, *x.shape)
        roughness = 0.012 * np.clip(to_stream - 40, 0, 300) * smooth("spurs", x, y, scale=400, octaves=3)
        return Ground(elevation + roughness, to_stream)


def _cheapest_ways_down(x: np.ndarray, y: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's least climb from the southern edge, and the neighbour that it flows to.

    Used as heights, these climbs fall all along every stream and differ little across any divide.
    """
    node = np.arange(x.size, dtype=np.int32).reshape(x.shape)
    neighbours = [
        (node[:, :-1], node[:, 1:]),
        (node[:-1], node[1:]),
        (node[:-1, :-1], node[1:, 1:]),
        (node[:-1, 1:], node[1:, :-1]),
    ]
    first, second = (
        np.concatenate([side.ravel() for side in sides]) for sides in zip(*neighbours, strict=True)
    )
    x, y, gradient = x.ravel(), y.ravel(), gradient.ravel()
    rise = np.hypot(x[first] - x[second], y[first] - y[second]) * (gradient[first] + gradient[second]) / 2
    graph = coo_array((rise, (first, second)), shape=(x.size, x.size))
    climb, downstream, _ = dijkstra(
        graph, directed=False, indices=node[-1], min_only=True, return_predecessors=True
    )
    return climb, np.where(downstream < 0, node.ravel(), downstream)


def _count_upstream(downstream: np.ndarray, highest_first: np.ndarray) -> np.ndarray:
    counts, receivers = [1] * len(downstream), downstream.tolist()
    for node in highest_first.tolist():
        if receivers[node] != node:
            counts[receivers[node]] += counts[node]
    return np.array(counts)


@kernel
def _hillsides(x: np.ndarray, y: np.ndarray, steepness: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """The lowest of the slopes that rise from the nearby reaches, and the distance to the nearest bank."""
    out = np.empty((2, len(x)), np.float32)
    farthest = (len(reaches) - 3) * _SPACING
    for index in range(len(x)):
        east, south = min(max(x[index], 2 * _SPACING), farthest), min(max(y[index], 2 * _SPACING), farthest)
        column, row = int(east / _SPACING + 0.5), int(south / _SPACING + 0.5)
        lowest = to_stream = 1e9
        for near_row in range(row - 2, row + 3):
            for near_column in range(column - 2, column + 3):
                reach = reaches[np.uint32(near_row), np.uint32(near_column)]
                gap_x, gap_y = east - reach[0], south - reach[1]
                along = min(max((gap_x * reach[3] + gap_y * reach[4]) * reach[6], 0.0), 1.0)
                square = (gap_x - along * reach[3]) ** 2 + (gap_y - along * reach[4]) ** 2
                if square > (1.2 * _SPACING) ** 2:
                    continue
                distance = np.sqrt(square)
                to_stream = min(to_stream, distance - reach[8])
                # A floodplain, then a slope, then a wall so that a reach has lost before it is out of range.
                rise = steepness[index] * (0.1 * distance + max(distance - reach[7], 0.0))
                height = reach[2] + along * reach[5] + rise + 0.01 * max(distance - _SPACING, 0.0) ** 2
                # A soft minimum rounds the ridges.
                softness = 1e-3 + 0.25 * rise
                overlap = max(softness - abs(height - lowest), 0.0)
                lowest = min(lowest, height) - overlap * overlap / (4 * softness)
        out[0, index], out[1, index] = lowest, to_stream
    return out
