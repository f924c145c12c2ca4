"""Telling ground points from the rest."""

from standmap.covariates.lidar.ground.classify import classify_ground, reach

__all__ = ["classify_ground", "reach"]
