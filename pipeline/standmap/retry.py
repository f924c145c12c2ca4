"""Trying again after a read that may have failed only for a moment, as on a network disk."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from rasterio.errors import RasterioError

from standmap.errors import InputError

log = logging.getLogger(__name__)

Result = TypeVar("Result")
PAUSES = (0.2, 1.0)


def patiently(read: Callable[[], Result]) -> Result:
    """Call it outside `reading()`, so that each try opens its files afresh."""
    for pause in PAUSES:
        try:
            return read()
        except InputError as error:
            if not isinstance(error.__cause__, RasterioError | OSError):
                raise
            log.debug("Trying again in %g s: %s", pause, error)
            time.sleep(pause)
    return read()
