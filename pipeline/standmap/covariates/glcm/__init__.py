"""Grey-level co-occurrence (GLCM) texture in a moving window."""

from standmap.covariates.glcm.tables import MEASURES
from standmap.covariates.glcm.texture import MAX_LEVELS, MAX_WINDOW, glcm

__all__ = ["MAX_LEVELS", "MAX_WINDOW", "MEASURES", "glcm"]
