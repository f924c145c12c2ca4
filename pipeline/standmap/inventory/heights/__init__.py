"""Heights of the trees where only the diameter was measured."""

from standmap.inventory.heights.filling import FilledHeights, fill_heights

__all__ = ["FilledHeights", "fill_heights"]
