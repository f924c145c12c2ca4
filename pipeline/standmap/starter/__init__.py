"""A starter config, guessed from the files in a folder."""
