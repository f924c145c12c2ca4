"""A coarse raster over a box of points: where they lie, and which lie alone."""

from itertools import product
from math import hypot

import numpy as np

from standmap.covariates.lidar.bins import BIN, Z_LIMIT, Box, Points

PATCH_BITS = 12
PATCH = 2**PATCH_BITS
PATCH_METRES = PATCH / 1000
PER_BIN = BIN // PATCH
# More than the voxels in any column, so that no column's top touches the next one's foot.
LEVELS = 4 * Z_LIMIT // PATCH
# Patches to either side that hold a return's neighbours; up and down it is one. Tree tops and ground returns
# under a dense canopy have few neighbours close by, but some at their level further off.
REACH = 2
# Noise has at most this many returns there, itself included, and at most this share of those at all levels.
LARGEST_CLUMP, LARGEST_SHARE = 5, 0.02


def patch_shape(box: Box) -> tuple[int, int]:
    return box.shape[0] * PER_BIN, box.shape[1] * PER_BIN


def patch_numbers(points: Points) -> np.ndarray:
    """Each point's place in the flattened raster, whose rows run from south to north."""
    return (points.y >> PATCH_BITS) * np.intp(patch_shape(points.box)[1]) + (points.x >> PATCH_BITS)


def patch_sums(box: Box, numbers: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """The number of points in each patch, or the sum of their values."""
    height, width = patch_shape(box)
    return np.bincount(numbers, values, minlength=height * width).reshape(height, width)


def patches_of(inner: Box, box: Box) -> tuple[slice, slice]:
    south, north = inner.south - box.south, inner.north - box.south
    west, east = inner.west - box.west, inner.east - box.west
    return slice(south * PER_BIN, north * PER_BIN), slice(west * PER_BIN, east * PER_BIN)


def isolated(points: Points) -> np.ndarray:
    """Birds, haze and false echoes. The share keeps the test from thinning a cloud that is sparse everywhere."""
    height, width = patch_shape(points.box)
    # Spare columns keep each row's end from the next one's start.
    stride = width + REACH
    columns = (points.y >> PATCH_BITS) * stride + (points.x >> PATCH_BITS)
    keys = columns.astype(np.int32 if height * stride * LEVELS < 2**31 else np.int64) * LEVELS
    keys += (points.z >> PATCH_BITS) + LEVELS // 2
    voxels, counts = np.unique(keys, return_counts=True)
    voxels, below = voxels.astype(np.int64), np.append(0, np.cumsum(counts))

    def between(lowest: np.ndarray, beyond: np.ndarray) -> np.ndarray:
        return np.asarray(below[np.searchsorted(voxels, beyond)] - below[np.searchsorted(voxels, lowest)])

    # Nearest first, which soon leaves few suspects.
    offsets = sorted(product(range(-REACH, REACH + 1), repeat=2), key=lambda offset: hypot(*offset))
    steps = [(row * stride + column) * LEVELS for row, column in offsets]
    suspects = voxels[counts <= LARGEST_CLUMP]
    near = np.zeros(len(suspects), np.int64)
    for step in steps:
        near += between(suspects + step - 1, suspects + step + 2)
        suspects, near = suspects[near <= LARGEST_CLUMP], near[near <= LARGEST_CLUMP]
    feet = suspects // LEVELS * LEVELS
    around = sum(between(feet + step, feet + step + LEVELS) for step in steps)
    noise = suspects[near <= LARGEST_SHARE * around]
    # Few columns hold any, so only their points are looked up.
    noisy = np.zeros(height * stride, bool)
    noisy[noise // LEVELS] = True
    found = noisy.take(columns) if len(noise) else np.zeros(len(keys), bool)
    found[found] = np.isin(keys[found], noise)
    return found
