"""Raster files: finding them, reading physical values from them, and moving those between grids."""
