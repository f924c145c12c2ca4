"""A simulated forest landscape with a known truth, and the files that a survey of it would bring."""

from standmap.simulation.folder import write_landscape, write_sample
from standmap.simulation.forest import LandCover, Truth
from standmap.simulation.landscape import Landscape
from standmap.simulation.survey import survey

__all__ = ["LandCover", "Landscape", "Truth", "survey", "write_landscape", "write_sample"]
