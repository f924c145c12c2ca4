"""The public function: checks its arguments, pads the image and shares its rows between threads."""

from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from standmap.covariates.glcm.kernels import measure_rows
from standmap.covariates.glcm.tables import MEASURES, build_tables
from standmap.errors import suggest
from standmap.threads import thread_count, thread_map

# Within these limits every sum, and every product of sums, fits in 64 bits.
MAX_WINDOW = 1001
MAX_LEVELS = 256
# A thread is not worth starting for fewer pixels.
_PIXELS_PER_THREAD = 20_000


def glcm(
    grey: ArrayLike,
    *,
    window: int,
    levels: int = 32,
    measures: Iterable[str] = MEASURES,
    margin: int = 0,
    n_jobs: int | None = -1,
) -> dict[str, np.ndarray]:
    """Texture measures of the window around each pixel, as float64 arrays by name.

    Use it on an image already cut into grey levels, 0 to `levels - 1`. Negative and masked pixels are nodata.
    The measures are scikit-image's, for a symmetric matrix of adjacent pixels, averaged over those of the
    four directions that have pairs. Windows are cropped at the edges, and pairs with nodata are skipped.
    A window without pairs gives NaN; a nodata pixel among valid neighbours does get a value.

    `window` is odd, from 3 to 1001, and `levels` from 2 to 256. Only the `measures` named are computed.
    `margin` leaves that many pixels on every side out of the result: with a halo of `window // 2`, a tile
    gives the same bits as the whole image. `n_jobs` is the number of threads, -1 for all cores.

    >>> grey = [[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]]
    >>> texture = glcm(grey, window=7, levels=4)
    >>> print(texture["contrast"].shape, texture["contrast"][0, 0].round(6))
    (4, 4) 0.951389
    """
    names = list(dict.fromkeys([measures] if isinstance(measures, str) else measures))
    _check_options(window, levels, names, margin)
    window, levels, margin = int(window), int(levels), int(margin)
    image = _grey_levels(grey, levels)
    height, width = (size - 2 * margin for size in image.shape)
    if min(height, width) < 0:
        raise ValueError(f"margin {margin} is more than half of an image of shape {image.shape}.")

    out = np.empty((len(names), height, width))
    if out.size:
        padded = _with_halo(image, window // 2 - margin)
        tables = build_tables(window, levels, frozenset(names))
        numbers = np.array([MEASURES.index(name) for name in names])
        threads = min(thread_count(n_jobs), height, 1 + height * width // _PIXELS_PER_THREAD)

        def fill(rows: tuple[int, int]) -> None:
            start, stop = rows
            measure_rows(padded[start : stop + window - 1], window, tables, numbers, out, start)

        thread_map(fill, pairwise(height * part // threads for part in range(threads + 1)), threads)
    return dict(zip(names, out, strict=True))


def _check_options(window: int, levels: int, names: list[str], margin: int) -> None:
    if not isinstance(window, Integral) or not 3 <= window <= MAX_WINDOW or window % 2 == 0:
        raise ValueError(f"window must be an odd whole number from 3 to {MAX_WINDOW}, not {window!r}.")
    if not isinstance(levels, Integral) or not 2 <= levels <= MAX_LEVELS:
        raise ValueError(f"levels must be a whole number from 2 to {MAX_LEVELS}, not {levels!r}.")
    if not isinstance(margin, Integral) or margin < 0:
        raise ValueError(f"margin must be a whole number, 0 or more, not {margin!r}.")
    for name in names:
        if name not in MEASURES:
            raise ValueError(f"Unknown texture measure {name!r}. {suggest(str(name), MEASURES)}")


def _grey_levels(grey: ArrayLike, levels: int) -> np.ndarray:
    """The image as int16, negative where it has no data."""
    image = np.asarray(grey)
    if image.ndim != 2:
        raise ValueError(f"grey must have two dimensions, not shape {image.shape}.")
    if image.dtype.kind not in "iub":
        raise ValueError(f"grey must hold integers, not {image.dtype}. Cut it into {levels} levels first.")
    mask = np.ma.getmask(grey)
    if mask.any():
        image = np.where(mask, 0, image)
    if (highest := image.max(initial=0)) >= levels:
        raise ValueError(
            f"grey holds {highest}, but {levels} levels end at {levels - 1}. "
            "Rescale it, raise levels, or mask the value if it means nodata."
        )
    if image.dtype.kind == "i" and image.itemsize > 2:
        image = np.maximum(image, -1)
    image = image.astype(np.int16, copy=False)
    return np.where(mask, np.int16(-1), image) if mask.any() else image


def _with_halo(image: np.ndarray, pixels: int) -> np.ndarray:
    """A copy with that many pixels of nodata added on every side, or with pixels cut off if negative."""
    if pixels <= 0:
        return image[-pixels : image.shape[0] + pixels, -pixels : image.shape[1] + pixels].copy()
    return np.ascontiguousarray(np.pad(image, pixels, constant_values=-1))
