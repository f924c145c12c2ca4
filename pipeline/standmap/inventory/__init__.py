"""Field data: sheets to trees, trees to plots, plots to training cells."""
