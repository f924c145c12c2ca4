"""From a model to published maps, tile by tile."""
